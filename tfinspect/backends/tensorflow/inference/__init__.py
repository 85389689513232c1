"""Takes a stored model, and gives the shape of every output, as TensorFlow's own shape functions infer it.

Start at `known_shapes.KnownShapes`, which calls `infer_shapes.infer` once for each graph. `remembered` keeps the
answers in the cache. No op of a TensorFlow model is run, but `lite_shapes` runs a TFLite model on zeros for sizes that
the user gives. `lite_plans` plans that run, and every other in LiteRT.
"""
