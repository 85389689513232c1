"""The backend for TensorFlow's own formats. Start at `backend.py`, which calls each of these:

opening, reader/, checkpoint/   files to a `TensorFlowModel`, without loading TensorFlow
definitions/                    TensorFlow's messages and op definitions, extracted once
engine/                         its C API, in a child process
inference/                      shapes, from its own shape functions
variables/, safety/             what fills each resource; the ops that reach outside the model
rewrite/                        a model to the GraphDef of one run
sessions/                       running that
standalone/                     simplifying a graph for `extract`
stablehlo/                      the inside of an `XlaCallModule`
rules/                          its rules of `check`
"""
