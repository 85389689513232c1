"""Each command once: it takes typed options, calls the public API, and returns a report. None prints.

Start at `declare`, which says how a function becomes a command. `shell/catalogue.py` says which module each one is in.
`options` and `views` hold shared options, `context` the open model, and `spelling` writes advice as flags.
"""
