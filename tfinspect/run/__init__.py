"""Running a model: it takes a `Request`, and gives values, traces and profiles.

Start at `evaluation.evaluate`. `options` declares every option of a run, `inputs` turns a request into a `Job`, and a
`Backend` runs that. `tensorflow/` is the backend for TensorFlow graphs, and `litert/` for TFLite files.
"""
