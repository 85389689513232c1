"""LiteRT in a child process, since a damaged model can crash it. It takes a `Plan`, and gives the tensors' values.

Start at `client.py`, the parent's side. `messages.py` has what passes between the two, and `child.py` runs there.
"""
