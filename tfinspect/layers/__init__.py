"""A graph seen as its layers: ops grouped by the name scopes before the slashes in their names.

Start at `layer.Layers`. `flow` sorts the ops, `nesting` picks the scopes that are layers, `numbering` restores
Keras's names for them, `kinds` tells their kinds, `macs` counts their products, and `lookup` finds one by name.
`scopes` gives the plain tree of scopes, and `sketch` the boxes and arrows of a drawing.
"""
