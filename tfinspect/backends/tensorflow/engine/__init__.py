"""TensorFlow's C API, in a child process.

`client.Engine` is the parent's handle on the process, and `worker.Worker` has the methods that run in it. `capi` binds
the library through ctypes, and `installation` finds it.
"""
