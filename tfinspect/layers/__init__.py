"""A graph seen as its layers: ops grouped by the name scopes before the slashes in their names.

It takes a list of ops. `scopes.scope_tree`, the place to start, gives the scopes with their counts of ops and
parameters. `sketch` gives the boxes and arrows of a drawing, and leaves the drawing itself to `tfinspect.render`.
"""
