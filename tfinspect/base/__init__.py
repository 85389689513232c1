"""What every other package uses: errors, notes, files, the cache, limits, checked arguments and escaped text."""
