"""The value of a predicate, where it is the same in every run."""

from __future__ import annotations

from tfinspect.backends.tensorflow.standalone.net import Net, index_of, source
from tfinspect.graph.traits import SWITCHES
from tfinspect.tensors.arrays import Array


def known_scalar(net: Net, edge: str) -> Array | None:
    """The boolean or integer constant that an edge carries whenever it carries anything."""
    node = net.nodes.get(source(edge))
    while node and index_of(edge) < 2 and (node.op in ("Identity", "Enter") or node.op in SWITCHES):
        edge = node.input[0]
        node = net.nodes.get(source(edge))
    if node is None or node.op != "Const" or node.attr["value"].tensor.tensor_shape.dim:
        return None
    dtype = net.program.output_types(node)[0]
    return net.value(node.name) if dtype in ("bool", "int32", "int64") else None
