"""ONNX's tensors, types and subgraphs, for both the parent and the child process."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tfinspect.backends.onnx.package import messages
from tfinspect.base import files
from tfinspect.base.errors import MissingWeightsError, ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.base.text import brief
from tfinspect.model import Constant
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape
from tfinspect.tensors.stats import PIECE

Facts = tuple[str | None, Shape]  # a value's dtype, by name, and its shape
_NAMES = {"FLOAT8E4M3FN": "float8_e4m3fn", "FLOAT8E4M3FNUZ": "float8_e4m3fnuz", "FLOAT8E5M2": "float8_e5m2"}
_NAMES |= {"FLOAT8E5M2FNUZ": "float8_e5m2fnuz", "FLOAT4E2M1": "float4_e2m1fn", "FLOAT": "float32", "DOUBLE": "float64"}
_DTYPES = {
    number: dtypes.named(name)
    for own, number in messages.TensorProto.DataType.items()
    if (name := _NAMES.get(own, own.lower())) in dtypes.NAMES
}
NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
_BITS = {"int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}  # of the types that are stored packed
_FIELDS = {"float32": "float_data", "float64": "double_data", "int64": "int64_data"}  # that list values as they are
_FIELDS |= dict.fromkeys(("int32", "int16", "int8", "uint16", "uint8"), "int32_data")
_ATTRIBUTE_FIELDS = {"FLOAT": "f", "INT": "i", "STRING": "s", "TENSOR": "t", "GRAPH": "g", "TYPE_PROTO": "tp"}


class Inferred(NamedTuple):
    by_graph: Sequence[Mapping[str, Facts]]  # by tensor name, for the main graph and each subgraph, as in `graphs_in`
    defined: Collection[tuple[str, str]]  # the domain and type of the model's ops that ONNX or onnxruntime defines


def dtype_of(number: int) -> DType | None:
    return _DTYPES.get(number)


def facts_of(type: messages.TypeProto) -> Facts:
    """A sequence, a map or an optional counts as a variant."""
    if not type.HasField("tensor_type"):
        return "variant" if type.WhichOneof("value") else None, None
    tensor, dtype = type.tensor_type, dtype_of(type.tensor_type.elem_type)
    shape = tuple(d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in tensor.shape.dim)
    return dtype and dtype.name, shape if tensor.HasField("shape") else None


def attribute_value(attribute: messages.AttributeProto) -> Any:
    """The field that its type names. A type in the plural gives a list."""
    type = messages.AttributeProto.AttributeType.Name(attribute.type)
    value = getattr(attribute, _ATTRIBUTE_FIELDS.get(type, type.lower()))
    return list(value) if type.endswith("S") else value


def schema_of(node: messages.NodeProto, model: messages.ModelProto, defs: Any) -> Any:
    """An op's definition in the model's opset, or None. `defs` is `onnx.defs`, or the native module behind it."""
    names = ("", "ai.onnx") if node.domain in ("", "ai.onnx") else (node.domain,)
    versions = [each.version for each in model.opset_import if each.domain in names] or [0]
    with suppress(defs.SchemaError, TypeError):
        return defs.get_schema(node.op_type, versions[-1], names[0])
    return None


def graphs_in(graph: Any) -> Iterator[Any]:
    """A graph or a function, and then the bodies of its loops and branches, at any depth."""
    yield graph
    for node in graph.node:
        for _, inner in bodies_of(node):
            yield from graphs_in(inner)


def every_graph(model: messages.ModelProto) -> Iterator[Any]:
    return (graph for root in (model.graph, *model.functions) for graph in graphs_in(root))


def bodies_of(node: messages.NodeProto) -> list[tuple[str, messages.GraphProto]]:
    return [(each.name, each.g) for each in node.attribute if each.HasField("g")]


def tensors_in(model: messages.ModelProto) -> Iterator[messages.TensorProto]:
    for graph in every_graph(model):
        attributes = [each for node in graph.node for each in node.attribute]
        sparse = [*getattr(graph, "sparse_initializer", ()), *(each.sparse_tensor for each in attributes)]
        yield from getattr(graph, "initializer", ())
        yield from (tensor for each in attributes for tensor in (each.t, *each.tensors))
        yield from (tensor for each in sparse for tensor in (each.values, each.indices))


def is_external(tensor: messages.TensorProto) -> bool:
    return tensor.data_location == messages.TensorProto.EXTERNAL


def external_span(tensor: messages.TensorProto, model: Path) -> tuple[Path, int, int]:
    """The file, offset and length of a tensor's content. Raises unless that is there, in the model's own folder."""
    entries, dtype = {each.key: each.value for each in tensor.external_data}, dtype_of(tensor.data_type)
    location, offset = entries.get("location", ""), entries.get("offset", "0")
    path = (model.parent / location.replace("\0", "")).resolve()
    if not files.is_kept_with(model, location, path):
        raise ReadError(
            f"The weight {brief(tensor.name)} is kept in {brief(location, 200)}, outside the model's folder, and is "
            "not read. Save the model again, with its data beside it."
        )
    length = -(-math.prod(tensor.dims) * (_BITS.get(dtype or "") or 8 * (dtype.size if dtype else 1)) // 8)
    weights = f"The model's weights in {model.parent / location}"
    if not os.path.isfile(path):  # unlike Path.is_file, it takes a name that is too long
        raise MissingWeightsError(f"{weights} are missing. Copy that file there.")
    if not offset.isdecimal() or int(offset) + length > path.stat().st_size:
        raise MissingWeightsError(f"{weights} are truncated. Copy them again.")
    return path, int(offset), length


class OnnxConstant(Constant):
    def __init__(
        self, tensor: messages.TensorProto | messages.SparseTensorProto, model: Path, snapshot: Snapshot
    ) -> None:
        self._tensor, self._model, self._snapshot = tensor, model, snapshot
        self._values = tensor.values if isinstance(tensor, messages.SparseTensorProto) else tensor
        self.dtype, self.shape = dtype_of(self._values.data_type), tuple(tensor.dims)

    def numpy(self) -> Array:
        try:
            values = self._array(self._values)
            if not isinstance(self._tensor, messages.SparseTensorProto):
                return values
            dense, places = np.zeros(self._tensor.dims, values.dtype), self._array(self._tensor.indices)
            dense[tuple(places.T) if places.ndim > 1 else np.unravel_index(places, dense.shape)] = values
        except (ValueError, TypeError, KeyError, IndexError):
            raise ReadError(
                f"The constant {brief(self._values.name)} is corrupt: its content does not fit its type and shape. "
                "Export the model again."
            ) from None
        return dense

    def pieces(self, repeated: bool = True) -> Iterator[Array]:
        dtype = self.dtype
        if self._values is not self._tensor or not is_external(self._values) or not dtype or dtype in _BITS:
            yield self.numpy()
            return
        path, offset, length = external_span(self._values, self._model)
        step = PIECE * dtype.size
        for start in range(0, length, step):
            with self._snapshot.reading():
                yield np.fromfile(path, np.uint8, min(step, length - start), offset=offset + start).view(dtype.numpy)

    def _array(self, tensor: messages.TensorProto) -> Array:
        dtype = dtype_of(tensor.data_type)
        if dtype == "string":
            return np.array(tensor.string_data, object).reshape(tensor.dims)
        if is_external(tensor):
            path, offset, length = external_span(tensor, self._model)
            with self._snapshot.reading():
                content = np.fromfile(path, np.uint8, length, offset=offset)
            if dtype and dtype not in _BITS:
                return content.view(dtype.numpy).reshape(tensor.dims)
            tensor = messages.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=content.tobytes())
        elif dtype and not dtype.is_extended and tensor.HasField("raw_data"):
            return np.frombuffer(tensor.raw_data, dtype.numpy).reshape(tensor.dims)
        elif dtype and dtype in _FIELDS:
            return np.array(getattr(tensor, _FIELDS[dtype])).astype(dtype.numpy).reshape(tensor.dims)
        from onnx import numpy_helper

        return np.asarray(numpy_helper.to_array(tensor))
