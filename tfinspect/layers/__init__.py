"""A graph seen as its layers: ops grouped by the name scopes before the slashes in their names.

Start at `layer.Layers`. `flow` sorts the ops, `nesting` picks the scopes that are layers, `kinds` names them, `macs`
counts their products, and `lookup` finds one by name. `scopes` gives the plain tree of scopes. `sketch` gives the boxes
and arrows of a drawing, and leaves the drawing itself to `tfinspect.render`.
"""
