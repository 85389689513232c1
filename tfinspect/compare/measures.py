"""The errors between two arrays, as sums that can be added over samples, and the test of whether the arrays agree."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

DEFAULT_RTOL, DEFAULT_ATOL, DEFAULT_SNR_DB = 1e-5, 1e-8, 80
HUGE, _GAP = 3, 3  # powers of ten: of the least value that may be a mask, and from it down to all other values


class Tolerance(NamedTuple):
    """How far a value may move: `atol + rtol * abs(old)`. None is the default for floats, and 0 for integers."""

    rtol: float | None = None
    atol: float | None = None

    def with_defaults(self, is_exact: bool) -> tuple[float, float]:
        rtol, atol = (0, 0) if is_exact else (DEFAULT_RTOL, DEFAULT_ATOL)
        return rtol if self.rtol is None else self.rtol, atol if self.atol is None else self.atol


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
            if high >= max(HUGE, low + _GAP):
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
