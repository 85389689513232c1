"""Takes a stored model, and says where its variables and tables get their contents, and what its weights are.

Start at `state.State` for the first question, and at `weights.weights_among` for the second. No value is read here.
"""
