"""The errors between two arrays, as sums that can be added over samples, and the test of whether the arrays agree."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfinspect.tensors.arrays import Array

DEFAULT_RTOL, DEFAULT_ATOL, DEFAULT_SNR_DB = 1e-5, 1e-8, 80
_BLOCK = 1 << 15  # elements that are compared at a time
_HUGE, _GAP = 3, 3  # powers of ten: of the least value that may be a mask, and from it down to all other values
_LOWEST = -4  # the power of ten that stands for all smaller values, and for zero
_EXACT_IN_FLOAT = 1 << 53  # from here on, float64 skips integers


class Tolerance(NamedTuple):
    """How far a value may move: `atol + rtol * abs(old)`. None is the default for floats, and 0 for integers."""

    rtol: float | None = None
    atol: float | None = None


class Worst(NamedTuple):
    """The element that is furthest outside the tolerance."""

    gap: float
    place: tuple[int, ...]
    old: object
    new: object


class Form(NamedTuple):
    """What two arrays must share to be compared element by element."""

    shape: tuple[int, ...]
    is_text: bool


@dataclass(frozen=True)
class Errors:
    """The differences of some pairs of arrays. `a + b` covers the elements of both. NaN equals NaN."""

    size: int = 0
    differing: int = 0  # the elements outside the tolerance
    worst: Worst | None = None
    max_relative: float = 0  # among the elements outside the tolerance
    max_error: float = 0  # among all elements
    unshared: int = 0  # the elements that are NaN or Inf on one side, and something else on the other
    both_nan: int = 0
    # Sums over the elements that are finite on both sides:
    signal: float = 0  # |old|²
    other_signal: float = 0  # |new|²
    noise: float = 0  # |new − old|²
    product: float = 0  # old · new
    powers: Mapping[int, tuple[float, float]] = field(default_factory=dict)  # signal and noise, by the size of `old`
    is_exact: bool = True  # a side holds integers, booleans or strings
    misfit: tuple[Form, Form] | None = None  # set if the two cannot be compared element by element
    rows: int = 0  # of class scores
    same_class: int = 0  # the rows whose largest score is in the same place

    def __add__(self, other: Errors) -> Errors:
        sums = ("size", "differing", "unshared", "both_nan", "signal", "other_signal", "noise", "product", "rows")
        return Errors(
            **{name: getattr(self, name) + getattr(other, name) for name in (*sums, "same_class")},
            worst=max(filter(None, (self.worst, other.worst)), key=lambda each: each.gap, default=None),
            max_relative=max(self.max_relative, other.max_relative),
            max_error=max(self.max_error, other.max_error),
            powers={
                power: (signal + more_signal, noise + more_noise)
                for power in {*self.powers, *other.powers}
                for signal, noise in [self.powers.get(power, (0, 0))]
                for more_signal, more_noise in [other.powers.get(power, (0, 0))]
            },
            is_exact=self.is_exact and other.is_exact,
            misfit=self.misfit or other.misfit,
        )

    @property
    def is_within_tolerance(self) -> bool:
        return not (self.differing or self.misfit)

    @property
    def snr_db(self) -> float:
        """The signal-to-noise ratio: the power of the old values over that of the difference.

        Values far above all others, such as a mask of -1e9, would be all of the signal. So the rest count alone too.
        """
        if not self.max_error:
            return math.inf
        if not (math.isfinite(self.max_error) and self.noise):
            return -math.inf
        ratios = [_ratio(self.signal, self.noise)]
        for low, high in pairwise(sorted(self.powers)):
            if high >= max(_HUGE, low + _GAP):
                rest = [sums for power, sums in self.powers.items() if power <= low]
                ratios.append(_ratio(*map(sum, zip(*rest, strict=True))))
        return min(ratios)

    @property
    def cosine(self) -> float | None:
        """None if one side is all zeros, or if the error is not finite."""
        lengths = math.sqrt(self.signal) * math.sqrt(self.other_signal)
        is_measured = 0 < lengths < math.inf and math.isfinite(self.max_error)
        return max(-1.0, min(1.0, self.product / lengths)) if is_measured else None

    @property
    def relative(self) -> float | None:
        """‖new − old‖ / ‖old‖. None if that is not a finite number."""
        is_measured = 0 < self.signal < math.inf and math.isfinite(self.max_error + self.noise)
        return math.sqrt(self.noise / self.signal) if is_measured else None

    @property
    def is_all_nan(self) -> bool:
        return 0 < self.size == self.both_nan

    @property
    def top_class_agreement(self) -> float | None:
        return self.same_class / self.rows if self.rows else None


class Standard(NamedTuple):
    """When a pair agrees. With both a ratio and a tolerance, meeting either is enough."""

    tolerance: Tolerance = Tolerance()
    min_snr: float | None = None

    def for_stored(self) -> Tolerance:
        """A stored number has not been rounded by a run, and may be meant to be tiny, as an epsilon is."""
        return self.tolerance._replace(atol=self.tolerance.atol or 0)

    def for_conversion(self) -> Standard:
        """The default for a comparison across backends, whose kernels round differently."""
        return self._replace(min_snr=DEFAULT_SNR_DB) if self == Standard() else self

    def is_met(self, errors: Errors) -> bool:
        if self.min_snr is None or errors.is_exact:  # an index that is nearly right is wrong
            return errors.is_within_tolerance
        return errors.snr_db >= self.min_snr or (self.tolerance != Tolerance() and errors.is_within_tolerance)


def _ratio(signal: float, noise: float) -> float:
    if not noise:
        return math.inf
    return 10 * (math.log10(signal) - math.log10(noise)) if noise < math.inf and 0 < signal < math.inf else -math.inf


def measure(old: Array, new: Array, tolerance: Tolerance | None = None) -> Errors:
    forms = Form(old.shape, old.dtype == object), Form(new.shape, new.dtype == object)
    if forms[0] != forms[1]:
        return Errors(old.size, max_error=math.inf, misfit=forms)
    a, b, total = old.reshape(-1), new.reshape(-1), Errors()
    with np.errstate(all="ignore"):
        for start in range(0, old.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            total += _measure_block(a[block], b[block], start, tolerance or Tolerance())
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
    rtol, atol = (
        (0 if is_exact else default) if given is None else given
        for given, default in zip(tolerance, (DEFAULT_RTOL, DEFAULT_ATOL), strict=True)
    )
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


def _powers(size: Array, gap: Array | None, signal: float, noise: float) -> dict[int, tuple[float, float]]:
    """Small values are not told apart, which saves the time: they count as the largest among them."""
    if (largest := float(size.max())) < 10**_HUGE:
        return {math.floor(math.log10(max(largest, 10**_LOWEST))): (signal, noise)}
    bins = np.floor(np.log10(np.maximum(size, 10**_LOWEST))).astype(int) - _LOWEST
    signals, noises = (np.bincount(bins, each * each) for each in (size, np.zeros_like(size) if gap is None else gap))
    return {int(at) + _LOWEST: (float(signals[at]), float(noises[at])) for at in np.flatnonzero(np.bincount(bins))}


def _holds_integers(array: Array) -> bool:
    return array.dtype.kind in "iub" or "int" in array.dtype.type.__name__
