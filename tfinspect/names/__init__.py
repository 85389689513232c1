"""From the names and patterns that a user types to ops.

It takes a stored model, a signature and a text. It gives an op, an output or a list of ops, or an error that suggests
what was meant. Start at `lookup.Names` for one name, and at `selection.covered` for the ops of a listing.
"""
