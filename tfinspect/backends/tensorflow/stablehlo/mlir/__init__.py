"""Reading and editing a module through MLIR's bindings. Only jaxlib's process imports this package."""
