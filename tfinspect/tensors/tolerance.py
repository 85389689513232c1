"""Comparing arrays within tolerances."""

from typing import NamedTuple

import numpy as np

from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text
from tfinspect.text import brief

DEFAULT_RTOL = 1e-5
DEFAULT_ATOL = 1e-8
_BLOCK = 1 << 14  # elements that are compared at a time
_EXACT_IN_FLOAT = 1 << 53  # from here on, float64 skips integers


class Tolerance(NamedTuple):
    """How far a value may move: `atol + rtol * abs(before)`. None is the default for floats, and 0 for integers."""

    rtol: float | None = None
    atol: float | None = None


def drift(before: Array, after: Array, tolerance: Tolerance) -> str | None:
    """How `after` differs from `before`, with its worst element; None if it is close enough. NaN equals NaN."""
    if before.shape != after.shape:
        return f"the shape {shape_text(before.shape)} became {shape_text(after.shape)}"
    if (before.dtype == object) != (after.dtype == object):
        return "strings became numbers" if before.dtype == object else "numbers became strings"
    old, new = before.reshape(-1), after.reshape(-1)
    blocks = (_gaps(old[at : at + _BLOCK], new[at : at + _BLOCK], at, tolerance) for at in range(0, old.size, _BLOCK))
    if not (found := list(filter(None, blocks))):
        return None
    worst = max(found, key=lambda each: each.absolute)
    sizes = f", by up to {worst.absolute:.3g} absolute and {max(each.relative for each in found):.3g} relative"
    return _summary(before, after, sum(each.total for each in found), worst.place, "" if old.dtype == object else sizes)


class _Gaps(NamedTuple):
    """The elements of one block that are too far apart."""

    total: int
    place: int  # of the first with the largest gap, in the whole array
    absolute: float = 0
    relative: float = 0


def _gaps(old: Array, new: Array, start: int, tolerance: Tolerance) -> _Gaps | None:
    if old.dtype != new.dtype and not {old.dtype.kind, new.dtype.kind} <= set("iub"):
        old, new = _widened(old), _widened(new)
    off = old != new
    if old.dtype == object or not off.any():
        return _Gaps(int(off.sum()), start + int(off.argmax())) if off.any() else None
    exact = old.dtype.kind in "iub" and new.dtype.kind in "iub"
    rtol, atol = (
        (0 if exact else default) if given is None else given
        for given, default in zip(tolerance, (DEFAULT_RTOL, DEFAULT_ATOL), strict=True)
    )
    with np.errstate(all="ignore"):  # whole blocks, as picking out elements costs more than the arithmetic
        a, b = _widened(old), _widened(new)
        gap, size = np.abs(b - a), np.abs(a)
        if exact and max(size.max(), np.abs(b).max()) >= _EXACT_IN_FLOAT:
            gap = np.abs(new.astype(object) - old.astype(object)).astype(np.float64)
        is_close = gap <= atol + rtol * size
        if not np.isfinite(gap.max()):
            is_finite = np.isfinite(gap)
            is_close = (is_close & is_finite) | (np.isnan(a) & np.isnan(b))
            gap[~is_finite], size[~is_finite] = np.where((off & ~is_close)[~is_finite], np.inf, 0), 0
        off &= ~is_close
        if not (total := np.count_nonzero(off)):
            return None
        gap *= off
        return _Gaps(int(total), start + int(gap.argmax()), gap.max(), np.fmax.reduce(gap / size))


def _widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _summary(before: Array, after: Array, total: int, worst: int, sizes: str) -> str:
    index = tuple(int(i) for i in np.unravel_index(worst, before.shape))
    old, new = (brief(str(array[index]), 40) for array in (before, after))
    where = f"worst at {shape_text(index)}: " if index else ""
    return f"{total:,} of {before.size:,} values differ{sizes}; {where}{old} became {new}"
