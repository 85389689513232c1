"""Python values and arrays to one dtype, refusing whatever would not survive the conversion."""

import base64
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import cast

import numpy as np

from tfinspect.base import notes
from tfinspect.base.text import brief
from tfinspect.feeds.slot import Slot, UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType

_Number = int | float | complex | Decimal

_MAX_RANK = 32
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d{1,5})?|(?i:nan|inf|infinity))", re.ASCII)


def convert(value: object, dtype: DType) -> Array:
    """A scalar, nested lists or an array as an array of `dtype`.

    Raises UnfitError for a value that the dtype cannot hold. Rounding a whole number, or to zero, gets a note.
    """
    if dtype.is_handle:
        raise UnfitError(f"it is a {dtype} handle, which has no value to give. Feed an op that reads it instead")
    if not isinstance(value, list | tuple | bytes | str) and hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.names:
            raise UnfitError("it is a structured array. Save the columns that the model takes as a plain array")
        if array.dtype.kind not in "OSU":
            return _from_numbers(array, dtype)
        if not array.size:
            return np.empty(array.shape, dtype.numpy)
        value = array.tolist()
    shape, items = _flattened(value)
    if dtype.kind == "S":
        return np.array([_bytes(item) for item in items], object).reshape(shape)
    is_plain = {type(item) for item in items} <= {int, float, bool}  # the usual case, which needs no call for each item
    numbers = cast(list[_Number], items) if is_plain else [_number(item) for item in items]
    if dtype.kind in "fc":
        return _from_reals(numbers, dtype).reshape(shape)
    whole = [_whole(number, dtype) for number in numbers]
    _check_range(min(whole, default=0), max(whole, default=0), dtype)
    return np.array(whole, np.uint64 if dtype == "uint64" else np.int64).astype(dtype.numpy).reshape(shape)


def quantized(real: Array, slot: Slot) -> Array:
    """Real numbers as a quantized input stores them. A note says if some are clipped."""
    quantization = slot.quantization
    assert quantization
    if clipped := int(quantization.clips(real, slot.dtype).sum()):
        ends = [quantization.to_stored(np.full(real.shape, end), slot.dtype) for end in (-1e30, 1e30)]
        low, high = quantization.to_real(ends[0]).min(), quantization.to_real(ends[1]).max()
        notes.note(
            f"{slot.name} holds {low:.4g} to {high:.4g}, so {clipped:,} of its {real.size:,} values were clipped."
        )
    return quantization.to_stored(real, slot.dtype)


def _flattened(value: object) -> tuple[tuple[int, ...], list[object]]:
    """The shape of nested lists, and their items in row order."""
    shape: list[int] = []
    level: list[object] = [value]
    while True:
        if any(isinstance(item, np.ndarray | np.generic | range) for item in level):
            level = [list(item) if isinstance(item, range) else item for item in level]
            level = [item.tolist() if hasattr(item, "tolist") else item for item in level]
        lengths = [len(item) if isinstance(item, list | tuple) else None for item in level]
        if not level or set(lengths) == {None}:
            return tuple(shape), level
        if len(set(lengths)) > 1:
            odd = next(i for i, length in enumerate(lengths) if length != lengths[0])
            first, other = ("is a single value" if n is None else f"has {n}" for n in (lengths[0], lengths[odd]))
            raise UnfitError(f"its rows are ragged: row 1 {first}, but row {odd + 1} {other}. Pad them to one length")
        if len(shape) == _MAX_RANK:
            raise UnfitError(f"it nests more than {_MAX_RANK} lists deep. Flatten it")
        rows = cast(list[Sequence[object]], level)
        shape.append(len(rows[0]))
        level = [item for row in rows for item in row]


def _bytes(item: object) -> bytes:
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    try:
        if isinstance(item, str):
            return item.encode(errors="surrogateescape")
        if isinstance(item, dict) and len(item) == 1 and (encoded := item.get("base64", item.get("b64"))) is not None:
            return base64.b64decode(encoded, validate=True)
    except (ValueError, TypeError):
        raise UnfitError(f"{brief(repr(item))} is not valid text or base64. Correct it") from None
    raise UnfitError(f"{brief(str(item))} is not a string. Put it in quotes")


def _number(item: object) -> _Number:
    if isinstance(item, int | float | complex | Decimal):
        return item
    if isinstance(item, str) and _NUMBER.fullmatch(item.strip()):
        return Decimal(item.strip())
    if isinstance(item, str) and item.lower() in ("true", "false"):
        return item.lower() == "true"
    if isinstance(item, dict) and item.keys() == {"real", "imag"}:
        return complex(*(_from_reals([_number(item[part])], None)[0] for part in ("real", "imag")))
    raise UnfitError(f"{'null' if item is None else brief(repr(item))} is not a number. Give numbers only")


def _shown(number: object) -> str:
    return "a huge number" if isinstance(number, int) and number.bit_length() > 400 else brief(str(number), 40)


def _whole(number: _Number, dtype: DType) -> int:
    if isinstance(number, int):
        return number
    if isinstance(number, complex) or not math.isfinite(number) or number != int(number):
        raise UnfitError(f"{_shown(number)} is not a whole number, so it does not fit {dtype}. Round it first")
    return int(number)


def _check_range(low: int, high: int, dtype: DType) -> None:
    bits = 1 if dtype.kind == "b" else int(re.sub(r"\D", "", dtype))
    least = 0 if dtype.kind == "b" or "uint" in dtype else -(1 << bits - 1)
    for value in (low, high):
        if not least <= value < least + (1 << bits):
            holds = "true or false" if dtype.kind == "b" else f"{least} to {least + (1 << bits) - 1}"
            raise UnfitError(f"{_shown(value)} does not fit {dtype}, which holds {holds}. Scale or clip it first")


def _from_reals(numbers: list[_Number], dtype: DType | None) -> Array:
    """Python numbers as a flat array of a float or complex dtype. With None, the widest is taken."""
    try:
        wide = np.array(numbers, complex if any(isinstance(number, complex) for number in numbers) else float)
    except OverflowError:
        raise UnfitError(f"a number is too large for {dtype or 'a float'}. Scale it first") from None
    for index in np.flatnonzero(np.isinf(wide)):
        if isinstance(given := numbers[index], Decimal) and given.is_finite():
            raise UnfitError(f"{_shown(given)} is too large for {dtype or 'a float'}. Scale it first")
    if dtype is None:
        return wide
    array = _from_numbers(wide, dtype)
    if wide.dtype.kind == "f" and dtype.kind == "f":
        for index in np.flatnonzero(np.abs(wide) > 256):
            given = numbers[index]
            whole = int(given) if isinstance(given, Decimal) and given.as_tuple().exponent == 0 else given
            if isinstance(whole, int) and whole != int(float(array[index])):
                _note_rounded(given, array[index], dtype)
                break
    return array


def _note_rounded(given: object, held: float, dtype: DType) -> None:
    notes.note(f"{dtype} cannot hold {_shown(given)} exactly, so it becomes {float(held):.17g}.")


def _from_numbers(array: Array, dtype: DType) -> Array:
    """A numeric array cast to `dtype`, after checking that its values survive."""
    if dtype.kind == "S" or array.dtype.kind in "mM" or array.dtype.type is np.void:
        raise UnfitError(f"it holds {array.dtype} values, which do not fit {dtype}. Convert them first")
    if array.dtype == dtype.numpy:
        return array
    if array.dtype == np.uint8 and dtype in ("float32", "float64"):  # pixels, which need no check
        return array.astype(dtype.numpy)
    if array.dtype.kind not in "biufc" or array.dtype.type.__module__ != "numpy":
        array = array.astype(np.float64)
    if array.dtype.kind == "c" and dtype.kind != "c":
        if array.imag.any():
            raise UnfitError(f"it has imaginary parts, which {dtype} cannot hold. Give real numbers")
        array = array.real
    with np.errstate(all="ignore"):
        if dtype.kind not in "fc":
            if array.dtype.kind == "f" and (odd := array[~np.isfinite(array) | (array != np.floor(array))]).size:
                _whole(float(odd[0]), dtype)
            if array.size:
                _check_range(int(array.min()), int(array.max()), dtype)
            return array.astype(dtype.numpy)
        result = array.astype(dtype.numpy)
        if (lost := array[np.isfinite(array) & ~np.isfinite(result)]).size:
            raise UnfitError(f"{lost[0]} is too large for {dtype}. Scale it first")
        if (vanished := array[(array != 0) & (result == 0)]).size:
            _note_rounded(vanished[0], 0, dtype)
        if array.dtype.kind in "iu" and (changed := result.real.astype(array.dtype) != array).any():
            _note_rounded(array[changed][0], result.real[changed][0], dtype)
    return result
