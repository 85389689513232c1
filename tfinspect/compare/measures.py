"""The errors between two arrays, as sums that can be added over samples, and the test of whether the arrays agree."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tfinspect.tensors.arrays import Array

DEFAULT_RTOL, DEFAULT_ATOL, DEFAULT_SNR_DB = 1e-5, 1e-8, 80
_BLOCK = 1 << 14  # elements that are compared at a time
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
    is_exact: bool = True  # both sides hold integers, booleans or strings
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
            is_exact=self.is_exact and other.is_exact,
            misfit=self.misfit or other.misfit,
        )

    @property
    def is_within_tolerance(self) -> bool:
        return not (self.differing or self.misfit)

    @property
    def snr_db(self) -> float:
        """The signal-to-noise ratio: the power of the old values over that of the difference."""
        if not self.max_error:
            return math.inf
        is_measured = math.isfinite(self.max_error) and 0 < self.noise < math.inf and 0 < self.signal < math.inf
        return 10 * (math.log10(self.signal) - math.log10(self.noise)) if is_measured else -math.inf

    @property
    def cosine(self) -> float | None:
        """None if one side is all zeros, or if the error is not finite."""
        lengths = math.sqrt(self.signal) * math.sqrt(self.other_signal)
        is_measured = 0 < lengths < math.inf and math.isfinite(self.max_error)
        return max(-1.0, min(1.0, self.product / lengths)) if is_measured else None

    @property
    def top_class_agreement(self) -> float | None:
        return self.same_class / self.rows if self.rows else None


class Standard(NamedTuple):
    """When a pair agrees. With both a ratio and a tolerance, meeting either is enough."""

    tolerance: Tolerance = Tolerance()
    min_snr: float | None = None

    def for_conversion(self) -> Standard:
        """The default for a comparison across backends, whose kernels round differently."""
        return self._replace(min_snr=DEFAULT_SNR_DB) if self == Standard() else self

    def is_met(self, errors: Errors) -> bool:
        if self.min_snr is None or errors.is_exact:  # an index that is nearly right is wrong
            return errors.is_within_tolerance
        return errors.snr_db >= self.min_snr or (self.tolerance != Tolerance() and errors.is_within_tolerance)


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
    is_exact = _holds_integers(old) and _holds_integers(new)
    wide = np.complex128 if "c" in (old.dtype.kind, new.dtype.kind) else np.float64
    a = old.astype(wide)
    signal = float(np.vdot(a, a).real)
    if old.dtype == new.dtype and math.isfinite(signal) and (old == new).all():
        return Errors(old.size, signal=signal, other_signal=signal, product=signal, is_exact=is_exact)
    b = new.astype(wide)
    gap, size = np.abs(b - a), np.abs(a)
    if is_exact and max(size.max(), np.abs(b).max()) >= _EXACT_IN_FLOAT:
        gap = np.abs(new.astype(object) - old.astype(object)).astype(np.float64)
    unshared, both_nan = None, 0
    if not np.isfinite(gap.max()):
        special, is_nan = ~(np.isfinite(a) & np.isfinite(b)), np.isnan(a) & np.isnan(b)
        unshared, both_nan = special & ~is_nan & (a != b), int(is_nan.sum())
        a[special] = b[special] = gap[special] = size[special] = 0
        signal = float(np.vdot(a, a).real)
    noise = float(np.vdot(gap, gap))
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
        is_exact=is_exact,
    )


def _holds_integers(array: Array) -> bool:
    return array.dtype.kind in "iub" or "int" in array.dtype.name
