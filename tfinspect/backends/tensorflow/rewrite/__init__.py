"""A model as a GraphDef that TensorFlow accepts: pruned, with calls inlined, feeds inserted and damage repaired.

Start at `build.rewrite`, which takes a `demand.TensorFlowDemand` (the fetches and feeds) and gives a `Rewritten`.
`emitter` copies the ops into a `draft`, with `nodes` and `functions` to write them and `repairs` to fix them. `probes`
adds the nodes that get values out. `shape_steps` prepares a graph for shape inference instead.
"""
