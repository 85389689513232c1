"""Random numbers between two bounds, as `random:LOW..HIGH` asks for."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.text import brief

PREFIX = "random:"

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
RANGE = re.compile(rf"{PREFIX}({_NUMBER})\.\.(?!\.)({_NUMBER})", re.ASCII)  # 0...5 could end in 5 or in .5


class Bounds(NamedTuple):
    low: Decimal
    high: Decimal


def parse(text: str) -> Bounds:
    match = RANGE.fullmatch(text)
    if not match:
        raise UnfitError(
            f"'{brief(text)}' is not a range. Write random:LOW..HIGH, as in random:0..9 or random:-0.5..0.5"
        )
    low, high = match.groups()
    if Decimal(low) > Decimal(high):
        raise UnfitError(f"the range runs backwards. Write {PREFIX}{brief(high)}..{brief(low)}")
    return Bounds(Decimal(low), Decimal(high))


def drawn(bounds: Bounds, dtype: DType, dims: tuple[int, ...], random: "np.random.Generator") -> Array:
    """Uniform values. Integers include both bounds. Floats, and complex numbers' parts, leave out the high one."""
    ends = convert(list(bounds), dtype)  # refuses a bound that the dtype cannot hold
    if dtype.kind == "c":
        real, imaginary = (_reals(ends.real, dims, random) for _ in range(2))
        return np.asarray(real + 1j * imaginary, dtype.numpy)
    if dtype.kind == "f":
        return _reals(ends, dims, random)
    wide = np.uint64 if dtype == "uint64" else np.int64
    values = random.integers(int(bounds.low), int(bounds.high), dims, wide, endpoint=True)
    return np.asarray(values).astype(dtype.numpy)


def _reals(ends: Array, dims: tuple[int, ...], random: "np.random.Generator") -> Array:
    """Values in the dtype of `ends`, of which none is rounded up to the high end."""
    low, high = map(float, ends)
    share = random.random(math.prod(dims))
    values = np.clip(low * (1 - share) + high * share, low, high).astype(ends.dtype)  # high - low could overflow
    values[values == ends[1]] = np.nextafter(ends[1], ends[0])
    return values.reshape(dims)
