"""The shape of every output of a model, from TensorFlow's own shape functions, without running the model.

Start at `shapes.infer`. `remembered` caches the engine's answers.
"""
