"""Measuring the `Errors` between two arrays, a block at a time so that the work stays in the processor's cache."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tfinspect.compare.measures import HUGE, Errors, Form, Tolerance, Worst
from tfinspect.tensors.arrays import Array

_BLOCK, _FLOAT32_BLOCK = 1 << 15, 1 << 18  # elements
_LOWEST = -4  # the power of ten that stands for all smaller values, and for zero
_EXACT_IN_FLOAT = 1 << 53  # from here on, float64 skips integers
_SAFE = 1e-12, 1e12  # numbers whose squares and quotients float32 holds with all its digits
_ROUNDING = 5e-7  # more than the relative error of five operations in float32


def measure(old: Array, new: Array, tolerance: Tolerance | None = None) -> Errors:
    forms = Form(old.shape, old.dtype == object), Form(new.shape, new.dtype == object)
    if forms[0] != forms[1]:
        return Errors(old.size, max_error=math.inf, misfit=forms)
    a, b, total = old.reshape(-1), new.reshape(-1), Errors()
    tolerance = tolerance or Tolerance()
    narrow = _InFloat32(tolerance) if old.size > 2 * _BLOCK and old.dtype == new.dtype == np.float32 else None
    with np.errstate(all="ignore"):
        for start in range(0, old.size, _FLOAT32_BLOCK):
            end = min(start + _FLOAT32_BLOCK, old.size)
            if quick := narrow and narrow.measure(a[start:end], b[start:end], start):
                total += quick
                continue
            for at in range(start, end, _BLOCK):
                total += _measure_block(a[at : at + _BLOCK], b[at : at + _BLOCK], at, tolerance)
    if total.worst is None:
        return total
    place = tuple(map(int, np.unravel_index(total.worst.place[0], old.shape)))
    return replace(total, worst=Worst(total.worst.gap, place, old[place], new[place]))


def with_top_class(errors: Errors, name: str, old: Array, new: Array) -> Errors:
    """Add how often the top class agrees, for a batch of vectors, for probabilities and for logits."""
    if errors.misfit or errors.is_exact or not (old.size and old.ndim and old.shape[-1] > 1):
        return errors
    if "c" in (old.dtype.kind, new.dtype.kind) or old.dtype.kind in "iub":
        return errors
    are_probabilities = (old >= 0).all() and np.allclose(old.sum(-1, dtype=np.float64), 1, atol=0.01)
    if old.ndim != 2 and "logit" not in name.lower() and not are_probabilities:
        return errors
    same = (old.argmax(-1) == new.argmax(-1)) & ~np.isnan(old).any(-1) & ~np.isnan(new).any(-1)
    return replace(errors, rows=same.size, same_class=int(same.sum()))


def _measure_block(old: Array, new: Array, start: int, tolerance: Tolerance) -> Errors:
    """Its `worst` has only a gap and a flat index. Picking out elements would cost more than the arithmetic."""
    if old.dtype == object:
        off = np.asarray(old != new)
        worst = Worst(math.inf, (start + int(off.argmax()),), None, None) if off.any() else None
        return Errors(old.size, int(off.sum()), worst, max_error=math.inf if worst else 0)
    is_exact = _holds_integers(old) or _holds_integers(new)
    wide = np.complex128 if "c" in (old.dtype.kind, new.dtype.kind) else np.float64
    a = old.astype(wide)
    signal = float(np.vdot(a, a).real)
    if old.dtype == new.dtype and math.isfinite(signal) and (old == new).all():
        powers = _powers(np.abs(a), None, signal, 0)
        return Errors(old.size, signal=signal, other_signal=signal, product=signal, powers=powers, is_exact=is_exact)
    b = new.astype(wide)
    gap, size = np.abs(b - a), np.abs(a)
    if _holds_integers(old) and _holds_integers(new) and max(size.max(), np.abs(b).max()) >= _EXACT_IN_FLOAT:
        gap = np.abs(new.astype(object) - old.astype(object)).astype(np.float64)
    unshared, both_nan = None, 0
    if not np.isfinite(gap.max()):
        special, is_nan = ~(np.isfinite(a) & np.isfinite(b)), np.isnan(a) & np.isnan(b)
        unshared, both_nan = special & ~is_nan & (a != b), int(is_nan.sum())
        a[special] = b[special] = gap[special] = size[special] = 0
        signal = float(np.vdot(a, a).real)
    noise = float(np.vdot(gap, gap))
    powers = _powers(size, gap, signal, noise)
    if unshared is not None:
        gap[unshared] = np.inf
    rtol, atol = tolerance.with_defaults(is_exact)
    off = (gap > atol + rtol * size) | np.isinf(gap)
    max_error, differing = float(gap.max()), int(np.count_nonzero(off))
    gap *= off
    return Errors(
        size=old.size,
        differing=differing,
        worst=Worst(float(gap.max()), (start + int(gap.argmax()),), None, None) if differing else None,
        max_relative=float(np.fmax.reduce(gap / size)) if differing else 0,
        max_error=max_error,
        unshared=0 if unshared is None else int(unshared.sum()),
        both_nan=both_nan,
        signal=signal,
        other_signal=float(np.vdot(b, b).real),
        noise=noise,
        product=float(np.vdot(a, b).real),
        powers=powers,
        is_exact=is_exact,
    )


class _InFloat32:
    """`_measure_block` for ordinary float32 values, without widening them, which is several times as fast.

    It counts exactly the same elements as differing. Its sums have at least three digits, and usually six.
    """

    def __init__(self, tolerance: Tolerance) -> None:
        self._rtol, self._atol = tolerance.with_defaults(is_exact=False)
        self._is_usable = all(not each or _is_safe(each) for each in (self._rtol, self._atol))
        self._floats, self._flags = np.empty((3, _FLOAT32_BLOCK), np.float32), np.empty(_FLOAT32_BLOCK, bool)

    def measure(self, old: Array, new: Array, start: int) -> Errors | None:
        """None if float32 might give another answer: for NaN, extreme sizes, or a gap that is right at the limit."""
        gap, size, quotients = self._floats[:, : old.size]
        np.subtract(new, old, out=gap)
        signal, noise, shift = float(old.dot(old)), float(gap.dot(gap)), float(old.dot(gap))
        at, largest = int(np.abs(gap, out=gap).argmax()), float(np.abs(old, out=size).max())
        max_error = abs(float(new[at]) - float(old[at]))
        if not (self._is_usable and _SAFE[0] < largest < 10**HUGE and (not max_error or _is_safe(max_error))):
            return None
        if noise < signal / 16:  # these keep the digits that tell a cosine from 1
            other_signal, product = signal + 2 * shift + noise, signal + shift
        elif (other_signal := float(new.dot(new))) > _SAFE[0] ** 2:
            product = float(old.dot(new))
        else:
            return None
        differing = self._mark_differing(old.size) if max_error else 0
        if differing is None:
            return None
        at, relative = self._worst(old.size, at) if differing else (at, 0)
        if math.isinf(relative) and size[np.isinf(quotients).argmax()]:  # an overflow, as the old value is not zero
            return None
        return Errors(
            size=old.size,
            differing=differing,
            worst=Worst(abs(float(new[at]) - float(old[at])), (start + at,), None, None) if differing else None,
            max_relative=relative,
            max_error=max_error,
            signal=signal,
            other_signal=other_signal,
            noise=noise,
            product=product,
            powers={_power_of(largest): (signal, noise)},
            is_exact=False,
        )

    def _mark_differing(self, length: int) -> int | None:
        """Set the flags of the elements outside the tolerance, and count them. None if rounding could change that."""
        (gap, size, spare), flags = self._floats[:, :length], self._flags[:length]
        if self._rtol:
            gap = np.divide(gap, np.add(size, np.float32(self._atol / self._rtol), out=spare), out=spare)
        limit = self._rtol or self._atol
        most, least = (
            int(np.count_nonzero(np.greater(gap, np.float32(limit * factor), out=flags)))
            for factor in (1 - _ROUNDING, 1 + _ROUNDING)
        )
        return most if most == least else None

    def _worst(self, length: int, largest: int) -> tuple[int, float]:
        """Among the flagged elements: the index of the largest gap, and the largest relative one."""
        (gap, size, spare), flags = self._floats[:, :length], self._flags[:length]
        if flags[largest] and flags[at := np.divide(gap, size, out=spare).argmax()]:
            return largest, float(spare[at])
        gap *= flags
        return int(gap.argmax()), float(np.fmax.reduce(np.divide(gap, size, out=spare)))


def _is_safe(number: float) -> bool:
    return _SAFE[0] < number < _SAFE[1]


def _powers(size: Array, gap: Array | None, signal: float, noise: float) -> dict[int, tuple[float, float]]:
    """Small values are not told apart, which saves the time: they count as the largest among them."""
    if (largest := float(size.max())) < 10**HUGE:
        return {_power_of(largest): (signal, noise)}
    bins = np.floor(np.log10(np.maximum(size, 10**_LOWEST))).astype(int) - _LOWEST
    signals, noises = (np.bincount(bins, each * each) for each in (size, np.zeros_like(size) if gap is None else gap))
    return {int(at) + _LOWEST: (float(signals[at]), float(noises[at])) for at in np.flatnonzero(np.bincount(bins))}


def _power_of(size: float) -> int:
    return math.floor(math.log10(max(size, 10**_LOWEST)))


def _holds_integers(array: Array) -> bool:
    return array.dtype.kind in "iub" or "int" in array.dtype.type.__name__
