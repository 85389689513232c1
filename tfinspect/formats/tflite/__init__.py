"""TFLite files: it takes a path, and gives a `LiteModel`. It needs no runtime, and reads no weight until asked.

Start at `stored.py`. `parsing` turns the bytes into `records` through `flatbuffer`, and `bodies` turns those into ops.
`schema.json` names the builtin ops and their options; `scripts/tflite_schema.py` writes it.
"""
