"""Reading the summaries that probes fetch. They are laid out as DebugNumericSummary gives them."""

import math
from collections.abc import Iterator

from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import Stats, stats_of

_RANK_AT = 13  # in a summary


def split_summaries(whole: Array) -> Iterator[Array]:
    """The parts of what `probes.joined` gave. Each has its rank, and ends with as many sizes."""
    start = 0
    while start < len(whole):
        end = start + _RANK_AT + 1 + int(whole[start + _RANK_AT])
        yield whole[start:end]
        start = end


def summary_of(array: Array) -> Array:
    """What TensorFlow would give for `Watch.summary`, laid out as `read_summary` takes it."""
    import numpy as np

    stats = stats_of(array)
    counts = [1, stats.size, stats.nan, 0, 0, stats.zeros, 0, stats.inf]
    moments = [stats.min or 0, stats.max or 0, stats.mean or 0, (stats.std or 0) ** 2]
    return np.array([*counts, *moments, 0, array.ndim, *array.shape], np.float64)


def read_summary(summary: Array) -> tuple[tuple[int, ...], Stats]:
    """The shape and the statistics in what a probe gave for `Watch.summary`."""
    if summary.dtype.kind == "i":
        return tuple(summary.tolist()), Stats(size=math.prod(summary.tolist()))
    _, size, nan, low_inf, _, zeros, _, high_inf, low, high, mean, variance, _, _, *dims = summary.tolist()
    stats = Stats(zeros=int(zeros), nan=int(nan), inf=int(low_inf + high_inf), size=int(size))
    if stats.finite:
        stats = stats._replace(min=low, max=high, mean=mean, std=math.sqrt(max(variance, 0)))
    return tuple(map(int, dims)), stats
