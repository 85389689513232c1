"""The library's face: `load` gives a `Model`, each of whose methods is one command and returns records.

Start at `model.py`. `resolver` turns a caller's names into outputs, and `records` has the records that no lower package
defines. The names that users may import are listed in `tfinspect/__init__.py`.
"""
