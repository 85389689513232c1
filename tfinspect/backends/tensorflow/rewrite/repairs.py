"""Repairing an op so that TensorFlow accepts it, and seeding random ops. Both change a copy, in memory."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection
from typing import NamedTuple

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.registry import Registry
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type
from tfinspect.backends.tensorflow.reader.bodies import node_of
from tfinspect.backends.tensorflow.rewrite.nodes import Writer, set_attrs
from tfinspect.graph.calls import origin
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import Operation, Output
from tfinspect.tensors.dtypes import INT64

_FORWARD_REFS = {f"Ref{name}": name for name in ("Switch", "Enter", "Exit", "Merge", "Identity", "NextIteration")}
_UPDATES = {"AssignSub": "Sub", "AssignAdd": "Add"}
_HANDLE_UPDATES = ("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")


class Repaired(NamedTuple):
    """The op to write in place of a stored one, and the values that it reads."""

    node: protos.NodeDef  # with a type and attributes, but no name, inputs or device
    inputs: tuple[Output, ...]
    frozen: bool = False  # it was written for a variable, and now reads a plain value
    dropped: tuple[str, ...] = ()  # attributes that this TensorFlow does not know


class Repairer:
    """Drops unknown attributes, and replaces ops that still expect a variable where freezing or a feed put a value."""

    def __init__(self, registry: Registry, fed: Collection[Output] = ()) -> None:
        self._registry, self._fed = registry, fed

    def __call__(self, op: Operation) -> Repaired:
        """Attributes that start with `_` are dropped: they hold colocation, shapes and hints. `_kernel` stays."""
        inputs, expected = op.inputs, op.layout.input_types
        if inputs and expected and expected[0] and inputs[0].dtype:
            lost_ref = expected[0].is_ref and not self._is_ref(inputs[0])
            lost_handle = expected[0] == "resource" and not inputs[0].dtype.is_handle
            if (lost_ref or lost_handle) and (replacement := _for_frozen(op, inputs, lost_ref)):
                return replacement
        node, dropped = protos.NodeDef(op=op.type), self._registry.unknown_attrs(op.type, node_of(op).attr)
        for name, value in node_of(op).attr.items():
            if (name[:1] != "_" or name == "_kernel") and name not in dropped:
                node.attr[name].CopyFrom(value)
        return Repaired(node, inputs, dropped=dropped)

    def _is_ref(self, value: Output) -> bool:
        """Whether a value is still a reference once everything upstream is repaired."""
        seen = set()
        while value.dtype and value.dtype.is_ref and value not in self._fed:
            op = value.op
            earlier = [given for given in op.inputs if given.op.type not in BACK_EDGES]
            if value in seen or not earlier or not (op.layout.input_types and (op.input_type(0) or value.dtype).is_ref):
                return True
            seen.add(value)
            value = earlier[0]
        return value.dtype is None


def _for_frozen(op: Operation, inputs: tuple[Output, ...], lost_ref: bool) -> Repaired | None:
    """The op that gives the same value when its variable has become a constant."""
    dtype, node = inputs[0].dtype, protos.NodeDef()
    assert dtype
    if op.type in _FORWARD_REFS or op.type in _UPDATES:
        node.op = _FORWARD_REFS.get(op.type) or _UPDATES[op.type]
        for name in {"N", "frame_name", "is_constant", "parallel_iterations"} & set(node_of(op).attr):
            node.attr[name].CopyFrom(node_of(op).attr[name])
    elif op.type in _HANDLE_UPDATES:
        return Repaired(protos.NodeDef(op="NoOp"), (), frozen=True)
    elif op.type == "ResourceGather" and len(inputs) == 2 and not op.attrs.get("batch_dims"):
        node.op = "Gather"
        node.attr["Tparams"].type = data_type(dtype.base)
        node.attr["Tindices"].type = data_type(op.input_type(1) or dtype)
        return Repaired(node, inputs, frozen=True)
    elif op.type == "ReadVariableOp" or (lost_ref and op.layout.output_types == (dtype.ref,)):
        node.op, inputs = "Identity", inputs[1:2] if op.type == "Assign" else inputs[:1]
    else:
        return None
    node.attr["T"].type = data_type(dtype.base)
    return Repaired(node, inputs, frozen=True)


def seed(
    op: Operation, node: protos.NodeDef, writer: Writer, registry: Registry, name_of: Callable[[Operation], str]
) -> None:
    """Seed a random op that has no seed from its name, so that two models draw the same numbers.

    Most ops have their two seeds as attributes, and datasets as inputs.
    """
    definition = registry.runnable.get(op.type)
    if definition is None:
        return
    inputs = [arg.name for arg in definition.input_arg]
    if any(attr.name == "seed2" for attr in definition.attr):
        if not (op.attrs.get("seed") or op.attrs.get("seed2")):
            set_attrs(node, seed=1, seed2=zlib.crc32(name_of(op).encode()))
    elif "seed2" in inputs and len(inputs) == op.num_inputs:
        slot = inputs.index("seed2")
        if all(map(_is_zero, op.inputs[slot - 1 : slot + 1])):
            own = zlib.crc32(name_of(op).encode())
            node.input[slot] = writer.constant(own or 1, INT64, [each for each in node.input if each[0] == "^"])


def _is_zero(value: Output) -> bool:
    source = origin(value).op
    return source.type == "Const" and not source.attrs["value"].numpy().any()
