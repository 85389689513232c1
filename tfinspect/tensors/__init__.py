"""The vocabulary of tensors: `dtypes`, `shapes`, `quantization`, `stats`, and the array type in `arrays`.

It takes numpy arrays and plain tuples, gives plain values, and knows nothing of graphs. Start at `dtypes.DType` and
`shapes.Shape`. No module imports numpy when it loads, so that a listing starts quickly.
"""
