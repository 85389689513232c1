"""Compares two open models, or results with a saved file.

Start at `diff.diff`; `results` has the records that it returns. `structure/` compares ops and weights without a run,
and `ports` inputs and outputs. `verdict` judges what the models compute, on any two backends. For each of their
`signatures`, `runs` feeds both, with `port_matching`, `layout` and `stages`. `values` pairs their tensors, by
`structure/` or `conversion/`, and `elementwise` computes the `measures` of each pair, which `wording` puts into words.
`sampled` does the same over a data set, and `causes` finds the layers that do the harm. `expected` compares
results with an .npy or .npz file.
"""
