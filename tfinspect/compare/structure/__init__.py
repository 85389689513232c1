"""Comparing two models of one backend, op by op, without running them.

Start at `changes.structural_changes`. `matching` matches the ops, `by_name` or else `by_position` with the help of
`fingerprints`. `changes` compares each matched pair, `stored_values` their weights, and `routes` the
branches and loops of a frozen graph. `whole_layers` reports an added or removed layer as one change.
"""
