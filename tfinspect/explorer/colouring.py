"""A number for each row of the tree, by which it is coloured: time, parameters, range or error."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from tfinspect.explorer.outline import Node, Outline
from tfinspect.explorer.runs import Match
from tfinspect.graph.calls import origin
from tfinspect.layers.layer import Layer
from tfinspect.model import Operation, Output
from tfinspect.render.numbers import duration, number
from tfinspect.render.reports.layers import rounded

if TYPE_CHECKING:  # these need NumPy, for which the first screen does not wait
    from tfinspect.run.profiling import Profile
    from tfinspect.run.tracing import Trace

NAMES = ("parameters", "time", "range")


class Measure:
    """`of` gives a row's amount, or None if it has none."""

    def __init__(
        self, name: str, outline: Outline, of: Callable[[Node], float | None], write: Callable[[float], str]
    ) -> None:
        self.name, self.of, self._write = name, cache(of), write
        amounts = [amount for node in outline.roots if (amount := self.of(node)) and math.isfinite(amount)]
        self._least, self._most = min(amounts, default=1), max(amounts, default=1)

    def text(self, amount: float) -> str:
        return (
            self._write(amount)
            if math.isfinite(amount) or self.name == "error"
            else "NaN"
            if math.isnan(amount)
            else "Inf"
        )

    def share(self, amount: float) -> float:
        """From 0 to 1. Ranges span many powers of ten, so their scale is logarithmic."""
        if not math.isfinite(amount):
            return 1
        if self.name == "error":
            return min(max(1 + math.log10(amount or 1e-9) / 3, 0), 1)  # from 60 dB to 0
        if self.name == "range" and amount > 0:
            return min(max(math.log(2 * amount / self._least) / math.log(2 * self._most / self._least), 0), 1)
        return min(amount / self._most, 1)


def by_parameters(outline: Outline) -> Measure:
    def of(node: Node) -> float | None:
        total = node.item.parameters if isinstance(node.item, Layer) else sum(map(outline.parameters, _within(node)))
        return total or None

    return Measure("parameters", outline, of, lambda total: rounded(int(total)))


def by_time(outline: Outline, profile: Profile) -> Measure:
    spent = profile.spent()
    return Measure("time", outline, lambda node: sum(spent.get(op.name, 0) for op in _within(node)) or None, duration)


def by_range(outline: Outline, traces: Sequence[Trace]) -> Measure:
    """The largest magnitude that a layer or an op gives, or any op in a folder."""
    sizes = {
        each.output: math.nan if stats.nan else math.inf if stats.inf else max(-(stats.min or 0), stats.max or 0)
        for each in traces
        if (stats := each.stats) and stats.size and each.dtype != "string"
    }

    def of(node: Node) -> float | None:
        outputs = node.item.outputs if node.item else [output for op in _within(node) for output in op.outputs]
        found = [sizes[output] for output in outputs if output in sizes]
        return math.nan if any(map(math.isnan, found)) else max(found, default=None)

    return Measure("range", outline, of, lambda size: number(abs(size), 3))


def by_error(outline: Outline, matches: Mapping[Output, Match]) -> Measure:
    """The size of the other model's error, relative to the value, at a layer's or an op's worst output."""

    def of(node: Node) -> float | None:
        found = (matches.get(origin(output)) for output in (node.item.outputs if node.item else ()))
        return max((10 ** (min(-match.snr_db, 999) / 20) for match in found if match), default=None)

    return Measure("error", outline, of, lambda error: f"{-20 * math.log10(error):.0f} dB" if error else "equal")


def _within(node: Node) -> Iterator[Operation]:
    """A layer lists the ops in its bodies itself. The folder of what is in no layer must not count the layers' ops."""
    is_flat = isinstance(node.item, Layer) or (node.item is None and node.parent is None)
    for op in node.ops or ([node.item] if isinstance(node.item, Operation) else ()):
        yield op
        for body in () if is_flat else op.bodies:
            yield from body.expanded()
