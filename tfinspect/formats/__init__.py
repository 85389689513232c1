"""Takes a path, and gives the model that is stored there as a `StoredModel`. TensorFlow is not imported.

Start at `opening.open_stored`. It uses `locate` to find the files and a `reader.Reader` to read them; `detect` names
what no reader takes. What leaves this package is plain values: only `rewrite/` and `engine/` see protobuf messages.
"""
