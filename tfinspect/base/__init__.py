"""What every other package uses. Start at `errors` and `notes`, through which the library reports to its caller.

`text` escapes and formats text, and `arguments` checks a caller's arguments. `files`, `cache` and `snapshot` deal with
the disk. `limits` bounds untrusted files, `extras` knows the optional dependencies, and `viewable` serves notebooks.
"""
