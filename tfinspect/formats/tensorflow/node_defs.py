"""The way from an op to its protobuf message. It is for `formats/` and `rewrite/`; all else uses `op.attrs`."""

from __future__ import annotations

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.bodies import GraphBody
from tfinspect.model import Operation


def node_of(op: Operation) -> protos.NodeDef:
    """An op's NodeDef, which must not be changed. A large tensor in it is a stand-in: see `Blobs`."""
    assert isinstance(op.graph.body, GraphBody)
    return op.graph.body.node(op.position)
