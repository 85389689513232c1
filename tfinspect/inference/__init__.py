"""Takes a stored model, and gives the shape of every output, as TensorFlow's own shape functions infer it.

Start at `known_shapes.KnownShapes`, which calls `infer_shapes.infer` once for each graph. No op of the model is run.
"""
