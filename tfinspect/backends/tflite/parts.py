"""Describing the part of a TFLite model that lies between some tensors, for `editing` to write."""

from collections.abc import Mapping

from tfinspect.backends.tflite.bodies import VARIABLE, node_of
from tfinspect.backends.tflite.messages import Part
from tfinspect.backends.tflite.stored import LiteModel
from tfinspect.graph.needs import Needs
from tfinspect.model import Operation, Output


def part_between(stored: LiteModel, inputs: Mapping[str, Output], outputs: Mapping[str, Output]) -> Part:
    """The tensors are in one top-level subgraph, and are given by their keys in the new signature."""
    ops = Needs(outputs.values(), set(inputs.values())).ops
    own = [op for op in stored.graph.operations if op in ops and node_of(op).operator]
    bodies = [body for op in own for body in op.bodies]
    bodies += [inner for body in bodies for op in body.expanded() for inner in op.bodies]
    first, last = ({key: value.tensor or 0 for key, value in side.items()} for side in (inputs, outputs))
    called = {stored.subgraphs.functions[str(body.body.function)] for body in bodies}
    subgraph = node_of(next(iter(outputs.values())).op).subgraph
    return Part(subgraph, [node_of(op).number for op in own], first, last, called)


def part_of(stored: LiteModel, op: Operation) -> Part:
    """One operator, with its weights."""
    computed = dict.fromkeys(value for value in op.inputs if value.op.type not in ("Const", VARIABLE))
    inputs, outputs = ({str(at): value for at, value in enumerate(side)} for side in (computed, op.outputs))
    return part_between(stored, inputs, outputs)
