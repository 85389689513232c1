"""Takes two open models, or results and a saved file, and gives what differs.

Start at `changes.structural_changes`. `comparison` pairs the ops, by name (`matching`) or by structure (`structure`,
`likeness`), and each pair is compared (`op_differences`, `stored_values`). `whole_layers` makes one change of an added
or removed layer, and `interface` compares inputs and outputs. `parting` runs both models, in `stages` if they are
large. `by_layer` groups the rows, and `expected` holds results against a file. `conversion/` compares across formats.
"""
