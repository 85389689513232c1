"""Writing NodeDefs, with their devices, and with boxes for the rarer dtypes.

TensorFlow has no Switch, variable or serialiser for some dtypes. A box is a variant that holds one tensor of any dtype,
and all those nodes take it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import (
    data_type,
    parse_tensor,
    set_shape,
    strings,
    to_array,
)
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType

if TYPE_CHECKING:
    from google.protobuf.internal.containers import RepeatedCompositeFieldContainer


_VARIANT = dtypes.named("variant")
_LOCAL_CPU = re.compile(r"(/?job:localhost)?(/?replica:0)?(/?task:0)?(/?(device:)?cpu(:[0*])?)?/?", re.IGNORECASE)

ADDED = "tfinspect/"  # the scope of the nodes that stand for no op of the model
SHARED = "state/."  # what comes before a resource's own name in its `shared_name`
_REJECTED = re.compile(r"[^A-Za-z0-9_./-]")


class UnknownShape:
    """The value of a shape attribute of unknown rank."""


class Namer:
    """Gives out node names that TensorFlow accepts, each once."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._uses: dict[str, int] = {}

    def __call__(self, wanted: str) -> str:
        name = base = self.prefix + _REJECTED.sub("_", wanted)
        while name in self._uses:
            self._uses[base] += 1
            name = f"{base}_{self._uses[base]}"
        self._uses[name] = 0
        return name

    def added(self, wanted: str) -> str:
        return self(ADDED + wanted)


class Writer:
    """Appends nodes to one graph or function, and returns their names. Edges are written as in a GraphDef."""

    def __init__(
        self, nodes: RepeatedCompositeFieldContainer[protos.NodeDef] | None, namer: Namer, device: str = ""
    ) -> None:
        """Without `nodes`, it writes to a graph of its own."""
        self.nodes = protos.GraphDef().node if nodes is None else nodes
        self.namer, self.device = namer, device

    def add(self, type: str, inputs: Iterable[str] = (), /, *, name: str | None = None, **attrs: object) -> str:
        node = self.nodes.add(name=name or self.namer.added(type), op=type, device=self.device, input=inputs)
        set_attrs(node, **attrs)
        return node.name

    def constant(self, value: object, dtype: DType, after: Iterable[str] = (), name: str | None = None) -> str:
        """A Const of an array, an int, a string, or a list of these. `after` holds control inputs, with their ^."""
        name = self.add("Const", after, name=name, dtype=dtype)
        set_tensor(self.nodes[-1].attr["value"].tensor, value, dtype)
        return name


def add_assign(
    add: Callable[..., str], variable_op: str, inputs: list[str], dtype: DType, name: str | None = None
) -> str:
    """Assign to a resource variable or a reference variable. `add` is the method that adds a node."""
    if variable_op == "VarHandleOp":
        return add("AssignVariableOp", inputs, dtype=dtype, name=name)
    return add("Assign", inputs, T=dtype, validate_shape=False, name=name)


def set_attrs(node: protos.NodeDef, /, **attrs: object) -> None:
    """A list holds dtypes, and a tuple integers."""
    for key, value in attrs.items():
        target = node.attr[key]
        if isinstance(value, DType):
            target.type = data_type(value)
        elif isinstance(value, bool):
            target.b = value
        elif isinstance(value, int):
            target.i = value
        elif isinstance(value, str):
            target.s = value.encode(errors="surrogateescape")
        elif isinstance(value, list):
            target.list.type.extend(map(data_type, value))
        elif isinstance(value, tuple):
            target.list.i.extend(value)
        else:
            assert value is UnknownShape
            set_shape(target.shape, None)


def set_tensor(tensor: protos.TensorProto, value: object, dtype: DType) -> None:
    import numpy as np

    array = np.asarray(value, dtype.numpy)
    tensor.dtype = data_type(dtype)
    set_shape(tensor.tensor_shape, array.shape)
    if dtype.kind == "S":
        tensor.string_val.extend(s.encode(errors="surrogateescape") if isinstance(s, str) else s for s in array.flat)
    else:
        tensor.tensor_content = array.tobytes()


def is_foreign_pin(device: str) -> bool:
    """Whether a device pin names anything but the local CPU."""
    return not _LOCAL_CPU.fullmatch(device)


def is_rare(dtype: DType) -> bool:
    """Whether it is quantized, or one of the types of at most 8 bits that numpy lacks."""
    return dtype.kind == "q" or (dtype.is_extended and dtype.size == 1)


def boxed(writer: Writer, edge: str, dtype: DType) -> tuple[str, DType]:
    """The value in a box if its dtype is rare, and otherwise as it is."""
    if not is_rare(dtype):
        return edge, dtype
    return writer.add("OptionalFromValue", [edge], Toutput_types=[dtype]), _VARIANT


def unboxed(writer: Writer, edge: str, dtype: DType) -> str:
    """The inverse of `boxed`."""
    if not is_rare(dtype):
        return edge
    name = writer.add("OptionalGetValue", [edge], output_types=[dtype])
    writer.nodes[-1].attr["output_shapes"].list.shape.add(unknown_rank=True)
    return name


def parse_boxed(data: bytes, dtype: DType) -> Array:
    """The array in the result of `boxed`, after SerializeTensor."""
    if not is_rare(dtype):
        return parse_tensor(data)
    outer = protos.TensorProto.FromString(data)
    box = outer.variant_val.add()
    box.ParseFromString(strings(outer)[0])
    return to_array(box.tensors[0], "a tapped value").copy()
