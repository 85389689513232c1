"""TensorFlow's C API, in a child process.

Start at `client.Engine`, the parent's handle on the process. `worker.Worker` has the methods that run in it, which use
`infer` and `native_session`, and exchange the types in `messages`. `capi` binds the library through ctypes, and
`installation` finds it.
"""
