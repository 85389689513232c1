"""The pane of the selection's value: its statistics, a histogram, and the view."""

from collections.abc import Iterator

from tfinspect.api import UsageError, Value
from tfinspect.explorer.runs import Result
from tfinspect.explorer.viewpoint import GRID, Viewpoint, index_text
from tfinspect.render.numbers import number, sparkline
from tfinspect.render.reports.values import Look, summary, view_lines
from tfinspect.render.screen import BAD, WARN, Line, Screen
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import Stats, histogram, stats_of


def value_lines(result: Result, viewpoint: Viewpoint, screen: Screen, height: int) -> Iterator[Line]:
    head = list(screen.wrapped(result.remark, BAD if result.has_failed else "magenta")) if result.remark else []
    value = result.value
    array = viewpoint.array_of(value) if value else None
    if value is None or array is None:
        yield from head
        yield from screen.wrapped(value.handle or "It never ran.", WARN) if value else ()
        return
    index, axes = viewpoint.cut_of(array)
    shown = array[index] if index else array
    stats = stats_of(shown)
    title = screen.short(value.name if result.weight else value.name.removesuffix(":0")) + index_text(index)
    spans = [span for span in summary(shown, stats, str(value.dtype)) if span[1] != "blue"]  # less its small histogram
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
    if (turns := len(value.iterations or ())) > 1 or value.capped:
        which = "the last turn" if viewpoint.turn is None else f"turn {viewpoint.turn}"
        yield f"  {which} of {'more than ' * value.capped}{turns:,}", "cyan"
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
