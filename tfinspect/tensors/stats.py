"""Statistics of a tensor's values."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfinspect.tensors.arrays import Array

_BLOCK = 1 << 16  # elements that are widened to float64 at a time
PIECE = 32 * _BLOCK  # elements of a large weight that are read at a time
_AT_ONCE = 4


class Stats(NamedTuple):
    """A summary of values. `min`, `max`, `mean` and `std` cover the finite ones, and are None if there are none.

    The other fields count values.
    """

    min: float | None = None
    max: float | None = None
    mean: float | None = None
    std: float | None = None
    zeros: int = 0
    nan: int = 0
    inf: int = 0
    size: int = 0

    @property
    def finite(self) -> int:
        return self.size - self.nan - self.inf


def as_real(array: Array) -> Array:
    """The values as float64: magnitudes for complex numbers, and lengths for strings."""
    import numpy as np

    if array.dtype == object:
        return np.array([len(item) for item in array.flat], float).reshape(array.shape)
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(array) if array.dtype.kind == "c" else array, np.float64)


def stats_of(array: Array) -> Stats:
    """The statistics of an array, in float64 and with little memory. Strings have only their count."""
    return combined(_parts(array))


def stats_of_pieces(pieces: Iterable[Array]) -> Stats:
    """As `stats_of` for an array that is read a piece at a time. A few pieces are worked on at once."""
    from concurrent.futures import Future, ThreadPoolExecutor

    found: list[Future[list[Stats]]] = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _AT_ONCE)) as pool:
        for piece in pieces:
            if piece.size < _BLOCK:  # not worth a thread
                found.append(Future())
                found[-1].set_result(_parts(piece))
                continue
            found.append(pool.submit(_parts, piece))
            if len(found) > _AT_ONCE:
                found[-_AT_ONCE - 1].result()
    return combined([part for each in found for part in each.result()])


def _parts(array: Array) -> list[Stats]:
    flat = array.reshape(-1)
    if array.dtype == object:
        return [Stats(size=flat.size)]
    return [_block_stats(flat[start : start + _BLOCK]) for start in range(0, flat.size, _BLOCK)]


def _block_stats(stored: Array) -> Stats:
    import numpy as np

    finite = block = as_real(stored)
    narrow = stored if stored.dtype.kind in "iub" or stored.dtype == np.float32 else block  # quicker, and exact
    kind, nan = int if stored.dtype.kind in "iub" else float, 0  # float64 would round a large integer
    low, high = kind(narrow.min()), kind(narrow.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        finite, nan = block[np.isfinite(block)], int(np.isnan(block).sum())
        if not finite.size:
            return Stats(nan=nan, inf=block.size - nan, size=block.size)
        low, high = float(finite.min()), float(finite.max())
    zeros = int(np.count_nonzero(narrow == 0))
    scale = max(-low, high) if max(-low, high) > 1e150 else 1.0  # squares of such values would overflow
    scaled = finite / scale if scale > 1 else finite
    mean = float(scaled.mean())
    centred = np.subtract(scaled, mean, out=None if np.may_share_memory(scaled, stored) else scaled)
    std = math.sqrt(np.einsum("i,i", centred, centred) / finite.size)
    return Stats(low, high, mean * scale, std * scale, zeros, nan, block.size - finite.size - nan, block.size)


def combined(parts: Sequence[Stats]) -> Stats:
    """The statistics of several arrays taken together."""
    if len(parts) == 1:
        return parts[0]
    zeros, nan, inf, size = (sum(part[field] or 0 for part in parts) for field in range(4, 8))
    counts = Stats(zeros=int(zeros), nan=int(nan), inf=int(inf), size=int(size))
    known = [
        (p.finite / counts.finite, p.min, p.max, p.mean, p.std or 0)
        for p in parts
        if p.mean is not None and p.min is not None and p.max is not None
    ]
    if not known:
        return counts
    mean = sum(share * centre for share, _, _, centre, _ in known)
    std = math.hypot(*(math.sqrt(share) * math.hypot(spread, centre - mean) for share, _, _, centre, spread in known))
    return counts._replace(min=min(k[1] for k in known), max=max(k[2] for k in known), mean=mean, std=std)


def histogram(array: Array, stats: Stats, bins: int) -> list[int]:
    """Counts of the finite values in equal bins from `stats.min` to `stats.max`."""
    import numpy as np

    if stats.min is None or stats.max is None:
        return []
    counts, flat = np.zeros(bins, int), array.reshape(-1)
    low, span = stats.min / 2, (stats.max / 2 - stats.min / 2) or 1  # halved, so that the span cannot overflow
    for start in range(0, flat.size, _BLOCK):
        block = as_real(flat[start : start + _BLOCK])
        places = (block[np.isfinite(block)] / 2 - low) / span * bins
        counts += np.bincount(np.clip(places.astype(int), 0, bins - 1), minlength=bins)
    return [int(count) for count in counts]
