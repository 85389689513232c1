"""A graph seen as its layers: ops grouped by the name scopes before the slashes in their names.

Start at `layer.Layers`. `flow` classifies the ops, `nesting` picks the scopes that are layers and restores Keras's
names for them, `kinds` tells their kinds, and `lookup` resolves layers and globs to outputs. `scopes` gives the plain
tree of scopes, and `sketch` the boxes and arrows of a drawing.
"""
