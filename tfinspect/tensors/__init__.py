"""The vocabulary of tensors: dtypes, shapes, statistics and comparison within tolerances.

It takes numpy arrays and plain tuples, gives plain values, and knows nothing of graphs. Start at `dtypes.DType` and
`shapes.Shape`. Only `tolerance` imports numpy when it loads, so that a listing starts quickly.
"""
