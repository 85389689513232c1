"""The backend for TensorFlow's own formats. Start at `backend.py`, which uses the rest:

loading, reader/, checkpoint/   read files into a `TensorFlowModel`, without loading TensorFlow
bare_checkpoint, bare_hdf5      the same for weights that have no graph
definitions/                    TensorFlow's messages and op definitions, extracted once
engine/                         TensorFlow's C API, in a child process
inference/, seen                shapes, from TensorFlow's shape functions, and their cache
variables/, safety/             what initialises each variable and table; unsafe ops
rewrite/                        builds the GraphDef for one run
sessions/                       runs that GraphDef
standalone/                     simplifies a graph for `extract`
stablehlo/                      the inside of an `XlaCallModule`
rules/                          TensorFlow's rules of `check`
additions, composites, macs     the ops of expressions; sparse and ragged inputs; multiply-accumulate counts
"""
