"""MLIR's types and attributes as plain values."""

import math
import re
from typing import Any

import ml_dtypes
import numpy as np
from jaxlib.mlir import ir

from tfinspect.formats.stablehlo.records import Dense, ValueType

_DTYPES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
    "f8E5M2": "float8_e5m2",
    "f8E4M3FN": "float8_e4m3fn",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (4, 8, 16, 32, 64)},
}
_WITHOUT_BUFFER = ("float8_e5m2", "float8_e4m3fn", "int4", "uint4", None)
_PARTS = {"bfloat16": "bfloat16", "complex64": "float32", "complex128": "float64"}  # of the numbers in their text
_LARGEST_SPLAT = 1 << 22  # elements. A larger constant that repeats one value stays in that short form, as text


def value_type(type: Any) -> ValueType:
    if not isinstance(type, ir.RankedTensorType):
        return ValueType(None, None)
    return ValueType(_DTYPES.get(str(type.element_type)), tuple(None if size < 0 else size for size in type.shape))


def attr_value(attr: Any) -> str | int | bool | tuple[int, ...]:
    """What has no like among TensorFlow's attributes is its text."""
    if isinstance(attr, ir.StringAttr):
        return attr.value_bytes.decode(errors="backslashreplace")
    if isinstance(attr, ir.BoolAttr):
        return attr.value
    if isinstance(attr, ir.IntegerAttr) and abs(attr.value) < 1 << 63:
        return attr.value
    if isinstance(attr, ir.DenseI64ArrayAttr):
        return tuple(attr)
    return str(attr)


def constant_value(op: Any) -> Dense | str:
    """The value of a `stablehlo.constant`. The bindings abort on a complex one, so that is read from the op's text."""
    type = value_type(op.results[0].type)
    total = math.prod(size or 0 for size in type.shape or ())
    is_complex = "complex" in str(op.results[0].type)
    attr = op.get_asm(use_local_scope=True).partition("constant ")[2] if is_complex else op.attributes["value"]
    is_dense = attr.startswith("dense<") if is_complex else isinstance(attr, ir.DenseElementsAttr)
    if not is_dense or type.dtype in _WITHOUT_BUFFER:
        return str(attr)
    is_splat = attr.startswith("dense<(") if is_complex else attr.is_splat
    if is_splat and total > _LARGEST_SPLAT:
        return str(attr)
    if not total:
        return Dense(type, b"")
    if type.dtype in _PARTS:
        return Dense(type, _content_from_text(str(attr), _PARTS[type.dtype]) * (total if is_splat else 1))
    return Dense(type, bytes(map(bool, attr)) if type.dtype == "bool" else np.array(attr).tobytes())


def _content_from_text(text: str, part: str) -> bytes:
    """The bindings give no buffer for some types. Their text holds all the bytes in hex, or else each number."""
    dtype = np.dtype(ml_dtypes.bfloat16 if part == "bfloat16" else part)
    listed = text[text.index("<") + 1 : text.index(">")]
    if listed.startswith('"0x'):
        return bytes.fromhex(listed[3:-1])
    return b"".join(
        int(word, 16).to_bytes(dtype.itemsize, "little") if "x" in word else np.array(float(word), dtype).tobytes()
        for word in re.findall(r"[^\[\](), ]+", listed)
    )
