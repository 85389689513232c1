"""A model as a GraphDef that TensorFlow accepts: pruned, with calls inlined, feeds cut in and damage repaired.

It takes a `TensorFlowDemand` (what to fetch and what is fed) and gives a `Rewritten`, and it knows no session. Start at
`build.rewrite`. `emitter` copies the ops, `inlining` joins the bodies of calls to their callers, and
`cuts` leads feeds to their places.
"""
