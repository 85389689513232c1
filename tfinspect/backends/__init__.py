"""The backends, one package per runtime: `tensorflow`, `tflite` and `onnx`. Code above them treats them alike.

Start at `base.Backend`, the interface that each implements, and `registry`, which lists them. `request` has the inputs
of a run, `options` the keywords of loading and running, and `findings` what a rule of `check` reports.
"""
