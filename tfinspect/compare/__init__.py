"""Compares two open models, or results with a saved file.

Start at `diff.diff`; `results` has the records that it returns. `structure/` compares ops and weights without a run.
`values` compares what the models compute, on any two backends: `ports` matches inputs and outputs, `runs` feeds both
models (in `stages` if they are large), `structure/` or `conversion/` matches inner tensors, and `measures` computes the
errors of each pair. `wording` puts errors into words. `expected` compares results with an .npy or .npz file.
"""
