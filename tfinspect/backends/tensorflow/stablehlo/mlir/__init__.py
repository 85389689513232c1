"""`reading` and `editing` a module through MLIR's bindings. Only jaxlib's child process imports this package."""
