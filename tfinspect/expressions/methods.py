"""The Tensor methods that an expression may call. They are listed here so that completion need not load numpy."""

METHODS = (
    *("clone", "cast", "add", "sub", "mul", "div", "matmul", "pow", "square", "sqrt"),
    *("abs", "sum", "mean", "min", "max", "argmax", "softmax", "reshape", "transpose"),
)
