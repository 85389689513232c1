"""A part of a model as a self-contained graph: simplified, frozen, renamed and ready to be written to a file.

Start at `net`, the editable graph, which `emitting` makes from a `TensorFlowDemand`. Then `passes/` simplifies it,
`state` builds in the remaining variables and tables, `naming` gives the final names, and `encoding` serializes it.
Whatever needs a session is passed in as a function.
"""
