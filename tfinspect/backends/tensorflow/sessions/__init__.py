"""The backend for TensorFlow graphs: it takes a `Job`, and runs its rewritten graph in the engine.

Start at `backend.Runner`.
"""
