"""How far a converted value is from the model's."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tfinspect.compare.conversion.converted import Grid
from tfinspect.tensors.arrays import Array

_NOTABLY_CLIPPED = 0.05


def layouts(theirs: Array, shape: tuple[int, ...], channels_first: bool) -> Iterator[tuple[Array, bool]]:
    """Each way to lay a value out in a shape, and whether the shapes alone bear that way out."""
    if theirs.size != math.prod(shape):
        return
    for array in [theirs, np.moveaxis(theirs, 1, -1)] if channels_first and theirs.ndim > 2 else [theirs]:
        lengths = [[length for length in each if length != 1] for each in (array.shape, shape)]
        yield (
            array.reshape(shape),
            lengths[0] == lengths[1] or (len(shape) != array.ndim and lengths[0][-1:] == lengths[1][-1:]),
        )


def _finite(ours: Array, theirs: Array) -> tuple[Array, Array] | None:
    """Both, flat and wide, less the NaN and Inf that they share. None if they do not share all."""
    wide = np.complex128 if "c" in (ours.dtype.kind, theirs.dtype.kind) else np.float64
    a, b = ours.astype(wide).reshape(-1), theirs.astype(wide).reshape(-1)
    finite = np.isfinite(a) & np.isfinite(b)
    if finite.all():
        return a, b
    return (a[finite], b[finite]) if np.array_equal(a[~finite], b[~finite], equal_nan=True) else None


def snr_db(ours: Array, theirs: Array) -> float:
    """The power of the model's value over that of the difference. Strings are equal or not."""
    if object in (ours.dtype, theirs.dtype):
        return math.inf if np.array_equal(ours, theirs) else -math.inf
    if (both := _finite(ours, theirs)) is None:
        return -math.inf
    signal, noise = float(np.linalg.norm(both[0])), float(np.linalg.norm(both[0] - both[1]))
    return math.inf if not noise else 20 * math.log10(signal / noise) if signal else -math.inf


def error_and_cosine(ours: Array, theirs: Array) -> tuple[float, float | None]:
    if object in (ours.dtype, theirs.dtype) or (both := _finite(ours, theirs)) is None:
        return 0.0 if np.array_equal(ours, theirs) else math.inf, None
    a, b = both
    lengths = float(np.linalg.norm(a) * np.linalg.norm(b))
    cosine = max(-1.0, min(1.0, float(np.vdot(a, b).real) / lengths)) if lengths else None
    return float(np.abs(a - b).max(initial=0)), cosine


def remark(ours: Array, theirs: Array, grid: Grid | None) -> str:
    """What is plainly wrong with a converted value, if anything."""
    if object in (ours.dtype, theirs.dtype):
        return ""
    if _finite(ours, theirs) is None:
        return "NaN or Inf"
    if ours.any() and not theirs.any():
        return "all zeros"
    if grid and len(grid.quantization.scale) == 1 and np.isfinite(ours).all():
        share = int(grid.quantization.clips(ours, grid.dtype).sum()) / max(int(np.count_nonzero(ours)), 1)
        return "mostly clipped" if share > 0.5 else f"{share:.0%} clipped" if share >= _NOTABLY_CLIPPED else ""
    return ""
