"""The rules of `check`. Each module takes a model or its ops, and yields `Finding`s.

    loading           too-new, invalid-text, odd-tags
    broken_wiring     dangling-input, duplicate-name
    type_mismatch     type-mismatch
    invalid_ops       invalid-op, removed-op
    portability       unknown-op, unknown-attr, device-pin
    lite              unknown-op, for a TFLite model
    other_platform    other-platform
    shape_conflicts   shape-conflict, stale-shape
    missing_files     missing-weights, missing-asset
    non_finite        non-finite-weight
    serving           no-signature, unrestored-variable, training-op
    unfilled          unfed-input, unfilled-table
    unsafe_ops        unsafe-op
    io_changed        io-changed
    user_limits       denied-op, too-large

`unsafe-layer` is found while a Keras file is opened, by `formats/keras/judge.py`. `unreadable` stands for an error in
opening a model, so `commands/judging.py` and `api/overview.py` make it.

To add a rule: name it in `findings.LEVELS`, write it here, call it from `checker`, and add it to docs/gates.md.
"""
