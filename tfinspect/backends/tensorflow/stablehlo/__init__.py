"""The StableHLO module in an `XlaCallModule`, which is what JAX exports.

Start at `module.Module`. From the module's bytes it gives its ops as plain `blocks`, its text, its shapes for some
inputs, and a copy that returns inner values too. Only `worker` and `mlir/` import jaxlib, in a child process. `naming`
names the ops, and `reader/module_bodies.py` makes them part of the model.
"""
