"""ONNX files, as far as `diff` needs them to hold a model against its conversion. They do not open as a MODEL.

`client` is where to start. The `onnx` extra is imported only by `child`, in a process of its own.
"""
