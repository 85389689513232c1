"""Numbers, statistics and small bars as text."""

import math
from collections.abc import Sequence

from tfinspect.render.screen import BAD, Line
from tfinspect.tensors.stats import Stats

_HEIGHTS = "▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"


def number(value: float | None, digits: int = 4) -> str:
    if value is None:
        return ""
    if isinstance(value, int) or (math.isfinite(value) and 10**digits <= abs(value) < 1e7):
        return str(round(value))
    return f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def duration(microseconds: float) -> str:
    for unit in ("µs", "ms"):
        if microseconds < 999.5:
            return f"{microseconds:.3g} {unit}"
        microseconds /= 1000
    return f"{microseconds:.3g} s"


def sparkline(counts: Sequence[int]) -> str:
    """An empty bin is blank, so that a single outlier shows."""
    most = max(counts, default=0) or 1
    return "".join(_HEIGHTS[round(count / most * 7)] if count else " " for count in counts)


def bar(share: float, width: int) -> str:
    whole, part = divmod(round(max(0.0, min(share, 1.0)) * width * 8), 8)
    return "█" * whole + _EIGHTHS[part].strip()


def alarms(stats: Stats) -> str:
    return " ".join(f"{total:,} {word}" for total, word in ((stats.nan, "NaN"), (stats.inf, "Inf")) if total)


def zero_share(stats: Stats) -> str:
    if stats.zeros in (0, stats.size):
        return "all" if stats.zeros else ""
    share = stats.zeros / stats.size
    return "<1%" if share < 0.01 else f"{min(share, 0.99):.0%}"


def stats_spans(stats: Stats, counts: Sequence[int] = ()) -> Line:
    """Each span starts with the space that sets it off."""
    spans: Line = []
    if stats.finite > 1 and stats.min != stats.max:
        spans.append((f"  {number(stats.min)} … {number(stats.max)}", ""))
        spans.append((f"  μ {number(stats.mean, 3)} σ {number(stats.std, 3)}", ""))
        spans += [(f"  {sparkline(counts)}", "blue")] if counts else []
    elif stats.finite > 1 and stats.min:
        spans.append((f"  all {number(stats.min)}", ""))
    if stats.zeros and stats.size > 1:
        spans.append((f"  {zero_share(stats)} zero", "bold yellow" if stats.zeros == stats.size else "magenta"))
    return spans + ([(f"  {alarms(stats)}", BAD)] if stats.nan or stats.inf else [])
