"""TensorProtos and shapes to Python values."""

from __future__ import annotations

import math
from typing import cast

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.base import limits
from tfinspect.base.errors import LimitError, ReadError
from tfinspect.base.text import size
from tfinspect.formats import wire
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape, elements, shape_text

_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
}


def data_type(dtype: dtypes.DType | None) -> protos.DataType.ValueType:
    """A dtype as a message's field takes it."""
    return cast("protos.DataType.ValueType", dtype.number if dtype else 0)


def shape_from(proto: protos.TensorShapeProto) -> Shape:
    return None if proto.unknown_rank else tuple([d.size if d.size >= 0 else None for d in proto.dim])


def set_shape(proto: protos.TensorShapeProto, shape: Shape) -> None:
    proto.Clear()
    proto.unknown_rank = shape is None
    for length in shape or ():
        proto.dim.add().size = -1 if length is None else length


def strings(tensor: protos.TensorProto, blobs: Blobs | None = None) -> list[bytes]:
    """The stored elements of a string tensor. Empty if they are packed, and the packing is corrupt."""
    content = blobs.content(tensor) if blobs else tensor.tensor_content
    if not content:
        return list(tensor.string_val)
    try:
        lengths, at = wire.varints(content, elements(shape_from(tensor.tensor_shape)) or 0)
    except wire.WireError:
        return []
    return [content[at : (at := at + length)] for length in lengths] if at + sum(lengths) == len(content) else []


def refuse_unstored(tensor: protos.TensorProto, name: str) -> None:
    """Raise for a constant that declares a huge shape, but stores only a few values and repeats the last."""
    dtype = dtypes.from_number(tensor.dtype)
    declared = (elements(shape_from(tensor.tensor_shape)) or 0) * (dtype.size or 24 if dtype else 1)
    if declared > limits.UNSTORED_CONSTANT_BYTES and not tensor.tensor_content and tensor.ByteSize() < declared // 24:
        raise LimitError(
            f"The constant {name} declares {size(declared)} that the file does not store, over the limit of "
            f"{limits.UNSTORED_CONSTANT_BYTES >> 30} GiB. Leave it out, or feed a value in its place."
        )


def to_array(tensor: protos.TensorProto, name: str, blobs: Blobs | None = None) -> Array:
    """A tensor's value, which may be read-only. `name` is for error messages."""
    import numpy as np

    dtype, shape = dtypes.from_number(tensor.dtype), shape_from(tensor.tensor_shape)
    if dtype is None or dtype.is_handle or shape is None or None in shape:
        raise ReadError(f"The constant {name} ({dtype} {shape_text(shape)}) holds no array. Use show to see its op.")
    refuse_unstored(tensor, name)
    dims = tuple(d or 0 for d in shape)
    try:
        if dtype.kind != "S" and tensor.tensor_content:
            return np.frombuffer(blobs.content(tensor) if blobs else tensor.tensor_content, dtype.numpy).reshape(dims)
        values, total = listed_values(tensor, dtype.base, blobs), math.prod(dims)
        if len(values) >= total:
            return values[:total].reshape(dims)
        if tensor.tensor_content:
            raise ValueError
        whole = np.full(total, values[-1] if len(values) else b"" if dtype.kind == "S" else 0, dtype.numpy)
        whole[: len(values)] = values  # the last value is repeated to fill the shape
        return whole.reshape(dims)
    except ValueError:
        raise ReadError(
            f"The constant {name} is corrupt: its content does not fit {dtype} {shape_text(shape)}. "
            "Export the model again."
        ) from None


def parse_tensor(data: bytes) -> Array:
    """A serialized TensorProto as a writable array."""
    array = to_array(protos.TensorProto.FromString(data), "a tapped value")
    return array if array.flags.writeable else array.copy()


def listed_values(tensor: protos.TensorProto, dtype: dtypes.DType, blobs: Blobs | None) -> Array:
    """The values in a tensor's typed field, such as `float_val`, flat. There may be fewer than its shape holds."""
    import numpy as np

    if dtype.kind == "S":
        return np.array(strings(tensor, blobs), object)
    if dtype.kind == "c":
        return np.array(getattr(tensor, _FIELDS[dtype]), f"f{dtype.size // 2}").view(dtype.numpy)
    if dtype in _FIELDS:
        return np.array(getattr(tensor, _FIELDS[dtype]), dtype.numpy)
    if dtype.kind != "f":
        return np.array(tensor.int_val, np.int32).astype(dtype.numpy)
    if dtype.size == 2:
        return np.array(tensor.half_val, np.int32).astype(np.uint16).view(dtype.numpy)
    return np.frombuffer(tensor.float8_val, dtype.numpy)
