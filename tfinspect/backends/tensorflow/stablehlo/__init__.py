"""The StableHLO module in an `XlaCallModule`, which is what JAX exports.

It takes the module's bytes, and gives its ops as plain `records`, its text, its shapes for some inputs, and a copy
that returns inner values too. Start at `module.Module`. Only `child/` imports jaxlib, in a process of its own.
`formats/tensorflow/module_bodies.py` makes the records part of the model.
"""
