"""The simplifications of a program, one to a file. Each takes a `Net`, and says whether it changed anything.

`simplify.py` runs them until none does.
"""
