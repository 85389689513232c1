"""Two models of one runtime, op by op.

`matching` matches the ops, `by_name` or else `by_position` with the help of `fingerprints`. `changes` then compares each
match (`op_differences`, `stored_values`), and `whole_layers` makes one change of an added or removed layer.
"""
