"""A graph seen as its layers: ops grouped by the name scopes before the slashes in their names.

Start at `layer.Layers`. `flow` classifies the ops, `nesting` picks the scopes that are layers, and `kinds` tells their
kinds. Which Keras layer a scope is, `recorded` knows for a Keras file, `numbering` works out for an export, and
`fusion` for a conversion. `lookup` resolves layers and globs to outputs. `scopes` gives the plain tree of scopes, and
`sketch` the boxes and arrows of a drawing.
"""
