"""The library's interface: `load` returns a `Model`, each of whose methods is one command and returns records.

Start at `model`. `resolver` turns a caller's names into outputs, and `records` has the records that no lower package
defines. `overview`, `tracing` and `cutting` hold the longer parts of `info` and `summary`, `trace`, and `extract`.
The public names are listed in `tfinspect/__init__.py`.
"""
