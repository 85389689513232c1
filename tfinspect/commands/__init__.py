"""Each command once: typed arguments in, a report out. None of them prints."""
