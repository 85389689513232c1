"""The simplifications of a program, one to a file. Each takes a `Net`, and says whether it changed anything.

`simplify.py` runs them until none does. `prune` takes the whole `Program`, and `known` is a helper of the others.
"""
