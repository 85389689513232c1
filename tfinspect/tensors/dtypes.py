"""TensorFlow's element types."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, did_you_mean
from tfinspect.tensors.arrays import Array

if TYPE_CHECKING:
    import numpy as np

# In the order of the DataType enum, from 1: name, kind and bytes per element. The kinds are numpy's,
# with q for quantized, S for strings and h for handles.
_TABLE = """
    float32:f:4 float64:f:8 int32:i:4 uint8:u:1 int16:i:2 int8:i:1 string:S:0 complex64:c:8 int64:i:8 bool:b:1
    qint8:q:1 quint8:q:1 qint32:q:4 bfloat16:f:2 qint16:q:2 quint16:q:2 uint16:u:2 complex128:c:16 float16:f:2
    resource:h:0 variant:h:0 uint32:u:4 uint64:u:8 float8_e5m2:f:1 float8_e4m3fn:f:1 float8_e4m3fnuz:f:1
    float8_e4m3b11fnuz:f:1 float8_e5m2fnuz:f:1 int4:i:1 uint4:u:1 int2:i:1 uint2:u:1 float4_e2m1fn:f:1
"""
_REF = 100
_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "int": "int32", "str": "string"}


class DType(str):
    """An element type. It equals TensorFlow's Python name for it, such as `float32` or `int64_ref`."""

    number: int  # in TensorFlow's DataType enum
    kind: str  # numpy's letter, or q for quantized, S for string and h for handle
    size: int  # bytes per element; 0 for strings and handles

    @property
    def name(self) -> str:
        return str(self)

    @property
    def is_ref(self) -> bool:
        """Whether it is the type of a TF1 variable's output, which ops can assign to."""
        return self.number > _REF

    @property
    def base(self) -> DType:
        """The same type without `_ref`."""
        return _BY_NUMBER[self.number - _REF] if self.is_ref else self

    @property
    def ref(self) -> DType:
        return _BY_NUMBER[self.base.number + _REF]

    @property
    def is_handle(self) -> bool:
        """Whether it is `resource` or `variant`, which refer to something inside TensorFlow and have no value."""
        return self.kind == "h"

    @property
    def is_extended(self) -> bool:
        """Whether numpy needs ml_dtypes to hold it."""
        return self.base.number == 14 or self.base.number >= 24

    @functools.cached_property
    def numpy(self) -> np.dtype[np.generic]:
        """The numpy type of its values. Strings are bytes objects, and quantized types plain integers."""
        import numpy as np

        name = self.base.name
        if self.kind in "Sh":
            return np.dtype(object)
        if not self.is_extended:
            return np.dtype(name.removeprefix("q"))
        import ml_dtypes

        if not hasattr(ml_dtypes, name):
            raise UsageError(f"This version of ml_dtypes cannot hold {name}. Upgrade it: pip install -U ml_dtypes")
        extended: np.dtype[np.generic] = np.dtype(getattr(ml_dtypes, name))
        return extended


def _build() -> dict[int, DType]:
    found = {}
    for number, entry in enumerate(_TABLE.split(), 1):
        name, kind, size = entry.split(":")
        for offset, suffix in ((0, ""), (_REF, "_ref")):
            made = found[number + offset] = DType(name + suffix)
            made.number, made.kind, made.size = number + offset, kind, int(size)
    return found


_BY_NUMBER = _build()
_BY_NAME = {str(each): each for each in _BY_NUMBER.values() if not each.is_ref}
NAMES = tuple(_BY_NAME)


def from_number(number: int) -> DType | None:
    """The type for a value of TensorFlow's DataType enum, or None if there is no such type."""
    return _BY_NUMBER.get(number)


def named(what: object) -> DType:
    """The type for a name, a numpy type or a TensorFlow type."""
    name = what if isinstance(what, str) else str(getattr(what, "name", None) or getattr(what, "__name__", what))
    name = name.removeprefix("tf.").removeprefix("np.").removesuffix("_ref")
    if found := _BY_NAME.get(_ALIASES.get(name, name)):
        return found
    raise UsageError(f"'{brief(name)}' is not a dtype.{did_you_mean(name, NAMES) or ' Try float32, int64 or bool.'}")


def base_or_float(dtype: DType | None) -> DType:
    """The dtype to give TensorFlow for a value: without its ref, and float32 where the file does not say."""
    return (dtype or FLOAT32).base


def in_numpy_type(array: Array) -> Array:
    """The array itself, or for a type of ml_dtypes a copy in a type of numpy's own that holds it exactly."""
    if array.dtype.type.__module__ == "numpy":
        return array
    return array.astype("int8" if "int" in array.dtype.name else "float32")


FLOAT32, FLOAT64, INT32, INT64 = named("float32"), named("float64"), named("int32"), named("int64")
STRING = named("string")
