"""The child process in which a runtime works, so that a crash or a hang costs only that process.

A runtime writes a worker class. `client.Child` starts a process that holds one instance of it, and calls its methods
there, with a time limit and an interrupt. `server` is the child's side, and `spawn` starts the process.
Arguments and results pass through a pipe, or for many large arrays through `shared` memory.
"""
