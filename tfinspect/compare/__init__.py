"""Takes two open models, or results and a saved file, and gives what differs.

Start at `changes.structural_changes`, which pairs the ops (`comparison`, `matching`) and compares each pair
(`op_differences`, `stored_values`). `parting` runs both models, and `saved` holds results against a file.
"""
