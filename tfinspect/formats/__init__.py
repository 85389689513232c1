"""Finding and recognising a model's files. Parsing a model is left to the backends, and no runtime is imported.

Start at `locate`, which turns a path into the graph file and checkpoint, and `detect`, which tells what a file is.
`content` gives a file's bytes. `wire`, `sstable` and `events` read protobuf's wire format, checkpoint tables and
TensorBoard logs. `archives/` unpacks zips and tars, and `keras/` exports Keras files as SavedModels.
"""
