"""Writing a part of a model as a frozen graph or a SavedModel, and verifying it against the model first.

Start at `extraction.write`, which takes an `Opened` and a `plan.Plan`, and gives what is `Written`. `boundary` decides
the inputs and outputs, `building` makes the graph with `backends/tensorflow/standalone`, `port_names` names its inputs
and outputs, `state` reads variables and tables, and `verification` runs both models.
"""
