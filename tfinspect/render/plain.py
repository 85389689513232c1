"""Arrays, attributes and statistics as strict JSON values."""

import base64
import json
import math
from collections.abc import Mapping
from typing import cast

from tfinspect.base.errors import ReadError
from tfinspect.model import Constant, FunctionRef
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import in_numpy_type
from tfinspect.tensors.shapes import elements
from tfinspect.tensors.stats import Stats

_SHOWN_CONSTANT = 64  # elements


def plain(value: object) -> object:
    """The value as `json.dumps` takes it without `allow_nan`."""
    if isinstance(value, float):
        return value if math.isfinite(value) else "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, complex):
        return {"real": plain(value.real), "imag": plain(value.imag)}
    if isinstance(value, FunctionRef):
        return {"function": value.name, "attrs": plain(value.attrs)}
    if isinstance(value, Constant):
        return constant_record(value)
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return _array(cast(Array, value)) if hasattr(value, "tolist") else value


def compact(value: object) -> str:
    return json.dumps(plain(value), ensure_ascii=False, separators=(",", ":"))


def stats_record(stats: Stats | None) -> dict[str, object] | None:
    return None if stats is None else {name: plain(value) for name, value in stats._asdict().items() if name != "size"}


def _array(array: Array) -> object:
    import numpy as np

    array = in_numpy_type(array)
    is_plain = array.dtype.kind in "iub" or (array.dtype.kind == "f" and np.isfinite(array).all())
    return array.tolist() if is_plain else plain(array.tolist())


def constant_record(value: Constant) -> dict[str, object]:
    """A large constant is described without its values."""
    record: dict[str, object] = {"dtype": value.dtype, "shape": value.shape}
    total = elements(value.shape)
    longest = max(filter(None, value.shape or ()), default=0)  # an empty array prints as that many empty lists
    if total is not None and total <= _SHOWN_CONSTANT and (total or longest < 99):
        try:
            record["value"] = plain(value.numpy())
        except ReadError:
            record["value"] = None
    return record
