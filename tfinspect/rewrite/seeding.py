"""Giving a seed to random ops that have none, so that two models draw the same numbers."""

import zlib
from collections.abc import Callable

from tfinspect.formats.definitions import protos
from tfinspect.formats.definitions.registry import Registry
from tfinspect.graph.calls import origin
from tfinspect.model import Operation, Output
from tfinspect.rewrite.nodes import Writer, set_attrs
from tfinspect.tensors.dtypes import INT64


def seed(
    op: Operation, node: protos.NodeDef, writer: Writer, registry: Registry, name_of: Callable[[Operation], str]
) -> None:
    """Seed the node of an op from its name. Most ops have their two seeds as attributes, and datasets as inputs."""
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
