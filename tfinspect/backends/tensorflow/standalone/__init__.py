"""A part of a model as a graph that stands alone: simplified, frozen, named plainly and ready to be a file.

It takes a `TensorFlowDemand` and gives bytes. Start at `net.py` for the form that it works on, which `emitting` makes. Then
`passes/` simplifies it, `state` builds in what remains of its variables and tables, `naming` gives the final names,
and `encoding` writes it. What needs a session is passed in as a function.
"""
