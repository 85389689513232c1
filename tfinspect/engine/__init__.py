"""TensorFlow's C API, in a child process so that a crash or a hang costs only that process.

It takes the typed `messages`, and gives shapes, devices and tensors. Start at `client.Engine`, which owns the process,
and `sessions.SessionHandle`, which runs graphs in it. `serving`, `worker/` and each message's `answer` run in the
child. `litert/` does the same for LiteRT.
"""
