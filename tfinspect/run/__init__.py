"""Running a model: it takes a `Request`, and gives values, traces and profiles.

Start at `evaluation.evaluate`, which takes an `opened.Opened` model. `inputs` turns a request into a `Job`, and a
`Backend` runs that. `tracing`, `first_bad` and `profiling` are the other kinds of run. `real_numbers` applies
quantization, `random_indices` warns of poor random feeds, and `saving` writes results to files.
"""
