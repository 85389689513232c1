"""The pane that shows the selection's value, and asks for it."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

from textual.timer import Timer

from tfinspect.base.errors import Error, UsageError
from tfinspect.explorer.background import Background, Work
from tfinspect.explorer.outline import Item, Outline, outputs_of
from tfinspect.explorer.runs import Result, Runs
from tfinspect.explorer.viewpoint import GRID, Viewpoint, index_text, stepped
from tfinspect.explorer.widgets.pane import Pane, strip_of
from tfinspect.model import Output
from tfinspect.render.numbers import number, sparkline
from tfinspect.render.screen import BAD, WARN, Line, Screen
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import Stats, histogram, stats_of

if TYPE_CHECKING:  # these need NumPy, for which the first screen does not wait
    from tfinspect.run.evaluation import Value

_VIEWS = ("heatmap", GRID, "hist", "topk")
_TITLES = {"heatmap": "heat map", "hist": "histogram", "topk": "top entries"}
_PAUSE = 0.12  # seconds on a row before it is run, so that holding a key down runs nothing


class ValuePane(Pane):
    def __init__(self, outline: Outline, runs: Runs, background: Background, viewpoint: Viewpoint) -> None:
        super().__init__("value")
        self._outline, self._runs, self._background = outline, runs, background
        self.viewpoint, self.result = viewpoint, Result()
        self._item: Item | None = None
        self._awaited: object = None  # a token for the one request whose result is to be shown
        self._pause: Timer | None = None

    @property
    def output(self) -> Output | None:
        outputs = outputs_of(self._item)
        return outputs[self.viewpoint.output] if outputs else None

    def select(self, item: Item | None, output: int = 0, iteration: int | None = None, is_asked: bool = False) -> None:
        channel = self.viewpoint.channel if item is self._item else None
        self._item, self.viewpoint = item, replace(self.viewpoint, output=output, iteration=iteration, channel=channel)
        self._take_result(None, Result(remark="It has no outputs." if item and not item.outputs else ""), force=True)
        if self._pause:
            self._pause.stop()
        if item and (wanted := self.output):
            self._awaited = token = object()
            do = partial(self._runs.result, self._outline, item, wanted, is_asked)
            work = Work("Running", do, partial(self._take_result, token), partial(self._take_failure, token))
            self._pause = self.set_timer(_PAUSE, partial(self._background.submit, work))

    def step(self, what: str, by: int) -> None:
        """Go to the next `view`, `channel`, `axes`, `iteration` or `output`, or `run` again."""
        now, value = self.viewpoint, self.result.value
        array = now.array_of(value) if value else None
        if what in ("output", "run") and (outputs := outputs_of(self._item)):
            self.select(self._item, (now.output + (what == "output")) % len(outputs), is_asked=what == "run")
        elif value and array is not None:
            view = now.view_of(array)
            views = (*_VIEWS, *["image"] * now.is_photograph(array))
            next_view = views[(views.index(view) + 1) % len(views)] if view in views else "heatmap"
            self.viewpoint = {
                "view": replace(now, view=next_view),
                "channel": replace(now, channel=stepped(now.channel, by, now.channels_of(array))),
                "axes": replace(now, axes=() if now.axes else (-2, -1), channel=None),
                "iteration": replace(now, iteration=stepped(now.iteration, by, len(value.iterations or ()))),
            }[what]
            self._show_result()

    def cancelled(self) -> None:
        if self._awaited:
            self._take_result(self._awaited, Result(remark="Cancelled. Press r to run."))

    def _take_failure(self, token: object, error: Error) -> None:
        self._take_result(token, Result(remark=" ".join(str(error).split()), has_failed=True))

    def _take_result(self, token: object, result: Result, force: bool = False) -> None:
        if force or token is self._awaited:
            self._awaited, self.result = None, result
            if result.value and (self.viewpoint.iteration or 0) >= len(result.value.iterations or ()):
                self.viewpoint = replace(self.viewpoint, iteration=None)
            self._show_result()

    def _show_result(self) -> None:
        result, viewpoint, outputs = self.result, self.viewpoint, len(outputs_of(self._item))
        title = "Stored weight" if result.weight else "Value"
        title += f" and the other's: {result.nearness}" if result.nearness else ""
        self.border_title = title + (f": output {viewpoint.output} of {outputs}" if outputs > 1 else "")
        array = viewpoint.array_of(result.value) if result.value else None
        self.border_subtitle = "" if array is None else _TITLES.get(view := viewpoint.view_of(array), view)
        self.show(partial(value_lines, result, viewpoint))


def value_lines(result: Result, viewpoint: Viewpoint, screen: Screen, height: int) -> Iterator[Line]:
    """With another model's value, the two are side by side."""
    if result.other is None:
        yield from _one_value(result, viewpoint, screen, height)
        return
    half = copy.copy(screen)
    half.width = (screen.width - 2) // 2
    sides = [list(_one_value(each, viewpoint, half, height)) for each in (result, Result(result.other))]
    for left, right in zip_longest(*sides, fillvalue=list[tuple[str, str]]()):
        cut = strip_of(left, half.width + 2)
        yield [*((segment.text, str(segment.style or "")) for segment in cut), *right]


def _one_value(result: Result, viewpoint: Viewpoint, screen: Screen, height: int) -> Iterator[Line]:
    head = list(screen.wrapped(result.remark, BAD if result.has_failed else "magenta")) if result.remark else []
    value = result.value
    array = viewpoint.array_of(value) if value else None
    if value is None or array is None:
        yield from head
        yield from screen.wrapped(value.handle or "It never ran.", WARN) if value else ()
        return
    from tfinspect.render.reports.values import Look, summary, view_lines

    index, axes = viewpoint.cut_of(array)
    shown = array[index] if index else array
    stats = stats_of(shown)
    title = screen.short(value.name if result.weight else value.name.removesuffix(":0")) + index_text(index)
    spans = [span for span in summary(shown, stats, str(value.dtype)) if span[1] != "blue"]  # less its small histogram
    (dtype, _), (shape, style) = spans[:2]
    if len(dtype + shape) > screen.width:
        spans[:2] = [(f" {shape}", style)]
    head += screen.flowed([(title, "bold"), *spans])
    if places := list(_places(value, array, viewpoint)):
        head += screen.flowed([(text if at else text.lstrip(), style) for at, (text, style) in enumerate(places)])
    view = viewpoint.view_of(array)
    head += _spread(shown, stats, screen) if view != "hist" else ()
    yield from head
    screen.picture_rows = max(height - len(head) - (1 if screen.width > 100 else 2), 4)
    look = Look(None if view == GRID else view, viewpoint.full, viewpoint.labels, viewpoint.top, axes)
    try:
        yield from view_lines(shown, stats, look, screen)
    except UsageError as error:
        yield from screen.wrapped(str(error), WARN)


def _places(value: Value, array: Array, viewpoint: Viewpoint) -> Iterator[tuple[str, str]]:
    if (iterations := len(value.iterations or ())) > 1 or value.capped:
        which = "the last iteration" if viewpoint.iteration is None else f"iteration {viewpoint.iteration}"
        yield f"  {which} of {'more than ' * value.capped}{iterations:,}", "cyan"
        yield " , .", "dim"
    if (channels := viewpoint.channels_of(array)) > 1:
        is_one = viewpoint.channel is not None and viewpoint.channel < channels
        yield f"  channel {viewpoint.channel} of {channels:,}" if is_one else f"  {channels:,} channels", "cyan"
        yield " [ ]", "dim"


def _spread(array: Array, stats: Stats, screen: Screen) -> list[Line]:
    """A histogram of one line."""
    if stats.finite < 10 or stats.min == stats.max:
        return []
    low, high = number(stats.min, 3), number(stats.max, 3)
    bins = max(min(screen.width - len(low + high) - 2, 64, stats.finite), 2)
    return [[(f"{low} ", "dim"), (sparkline(histogram(array, stats, bins)), "blue"), (f" {high}", "dim")]]
