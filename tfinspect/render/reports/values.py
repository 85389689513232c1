"""The report of `eval`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfinspect.base.text import count, printable
from tfinspect.render.axes import Axes
from tfinspect.render.grid import grid
from tfinspect.render.numbers import bar, number, stats_spans
from tfinspect.render.plain import compact, plain, stats_record
from tfinspect.render.report import Report
from tfinspect.render.screen import DTYPE, SHAPE, WARN, Line, Screen
from tfinspect.run.evaluation import Value
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.stats import Stats, as_real, histogram, stats_of

_BINS = 16
_ITERATIONS = 10  # shown on a terminal


class Look(NamedTuple):
    view: str | None = None
    full: bool = False
    labels: Sequence[str] = ()
    top: int = 5
    axes: Axes = ()


class Values(Report):
    def __init__(self, values: Sequence[Value], look: Look) -> None:
        self._values, self._look = values, look
        self.preferred = "table" if look.view else None

    def document(self) -> object:
        return list(map(self._record, self._values))

    def _look_at(self, value: Value) -> Look:
        return self._look._replace(labels=self._look.labels or value.labels)

    def names(self) -> Iterable[str]:
        return (value.name for value in self._values)

    def rows(self) -> Iterator[Sequence[str]]:
        for value in self._values:
            shape = shape_text(None if value.array is None else value.array.shape)
            iterations = "" if value.iterations is None else compact(value.iterations)
            yield (
                value.name,
                value.dtype or "?",
                shape,
                compact(value.array),
                iterations,
                value.key or "",
                *filter(None, [value.sample]),
            )

    def lines(self, screen: Screen) -> Iterator[Line]:
        yield from screen.share_prefix([value.name for value in self._values if not (value.key or value.layer)])
        for position, value in enumerate(self._values):
            if position:
                yield []
            yield from self._value_lines(value, screen)

    def _record(self, value: Value) -> dict[str, object]:
        array = value.array
        shape = None if array is None else array.shape
        record = {"name": value.name, "dtype": value.dtype, "shape": shape, "value": plain(array)}
        record["stats"] = stats_record(value.stats)
        record |= {
            field: fact for field in ("sample", "key", "layer", "handle", "capped") if (fact := getattr(value, field))
        }
        if value.iterations is not None:
            record["iterations"] = plain(value.iterations)
        if array is not None and value.stats and self._look.view == "hist":
            record["histogram"] = histogram(array, value.stats, _BINS)
        if array is not None and array.dtype != object and self._look.view == "topk":
            record["top"] = [[plain(entry._asdict()) for entry in row] for row in _top(array, self._look_at(value))]
        return record

    def _value_lines(self, value: Value, screen: Screen) -> Iterator[Line]:
        label = value.layer or value.key
        title: Line = [(printable(label) if label else screen.short(value.name), "bold")]
        title[:0] = [(f"{printable(value.sample)}  ", "dim")] if value.sample else []
        if value.array is None or value.stats is None:
            what = value.handle if value.iterations is None else value.handle or "never ran"
            yield from screen.flowed([*title, (f"  {value.dtype}", DTYPE), (f"  {printable(what or '')}", WARN)])
            return
        yield from screen.flowed(title + summary(value.array, value.stats, str(value.dtype)))
        if value.handle:
            yield from screen.wrapped(f"the value of {value.handle}", "dim", "  ")
        runs = value.iterations or []
        if len(runs) > 1 or value.capped:
            yield from self._iterations(value, runs, screen)
        else:
            yield from view_lines(value.array, value.stats, self._look_at(value), screen)

    def _iterations(self, value: Value, runs: list[Array], screen: Screen) -> Iterator[Line]:
        yield [(f"  ran {'more than ' * value.capped}{count(len(runs), 'time')}; the line above is the last", "dim")]
        numbered = [(str(iteration), array) for iteration, array in enumerate(runs)]
        numbered += [("last", value.array)] if value.capped and value.array is not None else []
        width = max(len(label) for label, _ in numbered)
        for place, (label, array) in enumerate(numbered):
            if not self._look.full and _ITERATIONS // 2 <= place < len(numbered) - _ITERATIONS // 2:
                yield from [[(f"  {'⋮':>{width}}", "dim")]] if place == _ITERATIONS // 2 else []
                continue
            lead = (f"  {label:>{width}}", "dim")
            shown = list(grid(array, screen, self._look.full, " " * (width + 4)))
            if len(shown) == 1:
                yield [lead, ("  ", ""), *shown[0][1:]]
            else:
                yield from screen.flowed([lead, *summary(array, stats_of(array), "")])
                yield from shown if self._look.full else ()
        if value.array is not None and value.stats and (self._look.view or (len(shown) > 1 and not self._look.full)):
            yield from view_lines(value.array, value.stats, self._look_at(value), screen)


def view_lines(array: Array, stats: Stats, look: Look, screen: Screen) -> Iterator[Line]:
    """An array in the view that was asked for, or else as a grid."""
    if look.view is None or not array.size or array.dtype == object:
        return grid(array, screen, look.full)
    if look.view == "hist":
        return _histogram_lines(array, stats, screen)
    if look.view == "topk":
        return _top_lines(array, look, screen)
    from tfinspect.render.pictures import picture_lines

    return picture_lines(array, look.view, screen, look.full, look.axes)


def summary(array: Array, stats: Stats, dtype: str) -> Line:
    spans: Line = [(f"  {dtype}" if dtype else " ", DTYPE), (f" {shape_text(array.shape)}", SHAPE)]
    if array.dtype == object:
        lengths = stats_of(as_real(array))
        each = f"  {number(lengths.min)} to {number(lengths.max)} bytes each"
        return spans + ([(each, "")] if array.size > 1 else [])
    if array.dtype == bool:
        return spans + ([(f"  {stats.size - stats.zeros:,} true, {stats.zeros:,} false", "")] if array.size > 1 else [])
    counts = histogram(array, stats, 10) if stats.finite > 9 else []
    return spans + [("  magnitudes", "dim")] * (array.dtype.kind == "c" and array.size > 1) + stats_spans(stats, counts)


def _histogram_lines(array: Array, stats: Stats, screen: Screen) -> Iterator[Line]:
    if stats.min is None or stats.max is None:
        yield [("  no finite values", "dim")]
        return
    counts = histogram(array, stats, _BINS if stats.max > stats.min else 1)
    edges = [number(stats.min * (1 - n / len(counts)) + stats.max * (n / len(counts))) for n in range(len(counts) + 1)]
    width, digits = max(map(len, edges)), len(f"{max(counts):,}")
    room = min(screen.width - 2 * width - digits - 10, 60)
    for low, high, total in zip(edges, edges[1:], counts, strict=False):
        drawn = bar(total / max(counts), room) or "▏" * bool(total)
        yield [(f"  {low:>{width}} … {high:>{width}}", "dim"), (f"  {total:>{digits},} ", ""), (drawn, "blue")]


class _Entry(NamedTuple):
    index: list[int]  # type: ignore[assignment]
    value: complex
    label: str | None


def _top(array: Array, look: Look) -> list[list[_Entry]]:
    """The largest entries of each row of a matrix, or of the whole of any other array."""
    rows = as_real(array).reshape(len(array) if array.ndim == 2 else 1, -1 if array.size else 0)
    found = []
    for position, row in enumerate(rows):
        order = np.argsort(-row, kind="stable")[: look.top] + position * len(row)
        places = [[int(i) for i in np.unravel_index(flat, array.shape)] for flat in order]
        labelled = [(p, look.labels[p[-1]] if array.shape[-1:] == (len(look.labels),) else None) for p in places]
        found.append([_Entry(place, array[tuple(place)].item(), label) for place, label in labelled])
    return found


def _top_lines(array: Array, look: Look, screen: Screen) -> Iterator[Line]:
    rows = _top(array if look.full or array.ndim != 2 else array[:8], look)
    for position, entries in enumerate(rows):
        if len(rows) > 1:
            yield [(f"  row {position}", "dim")]
        places = [str(e.index[-1]) if 0 < array.ndim <= 2 else shape_text(tuple(e.index)) for e in entries]
        sizes = [float(abs(entry.value)) for entry in entries]
        largest = max((size for size in sizes if np.isfinite(size)), default=0) or 1
        longest = max(len(printable(entry.label or "")) for entry in entries)
        room = min(max(screen.width - max(map(len, places)) - longest - 15, 3), 20)  # the labels come first
        for entry, place, size in zip(entries, places, sizes, strict=True):
            drawn = bar(size / largest, room) if np.isfinite(size) else ""
            shown = number(size if isinstance(entry.value, complex) else entry.value)
            index, label = f"  {place:>{max(map(len, places))}}", printable(entry.label or "")
            yield [(index, "dim"), (f" {shown:>10} ", ""), (f"{drawn:<{room}} ", "blue"), (label, "bold")]
    if array.ndim == 2 and len(rows) < len(array):
        yield [(f"  {len(array):,} rows; --full shows them all", "dim")]
