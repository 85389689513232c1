"""Writing a part of a model as a frozen graph or a SavedModel, and holding it to the model before it appears.

It takes an `Opened` and an `Plan`, and gives an `Extracted`. Start at `extraction.extract`. `boundary` settles the
inputs and outputs, `building` has `rewrite/standalone` make the graph, `state` gets the values of variables and tables,
`verification` runs both, and `staging` keeps a failure from leaving a file.
"""
