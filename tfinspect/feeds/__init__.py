"""From what a user gives for an input to an array of the right dtype and shape. Nothing changes silently on the way.

It takes a Python value or a typed text (a literal, `zeros`, `@FILE`), and a `slot.Slot` that describes the input.
It gives a numpy array, or an error that says why the value does not fit. Start at `parse.array_for`. That hands a text
to `generate`, `literals` or `from_file` (which uses `arrays`, `images`, `sounds`, `json_files`, `strings` and
`tables`), and the result to `convert`. `composites` generates the parts of a sparse or ragged input together,
`examples` serializes tf.Examples, and `labels` reads the names of classes.
"""
