"""The selection between its inputs and its consumers, as a small graph to walk along."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from rich.cells import cell_len
from textual import events
from textual.binding import Binding
from textual.strip import Strip
from textual.widget import Widget

from tfinspect.base import notes
from tfinspect.explorer.outline import Item, Outline
from tfinspect.explorer.widgets.pane import at_once, fitted, strip_of
from tfinspect.layers.layer import Layer
from tfinspect.model import Operation
from tfinspect.render.screen import Line

_NARROWEST = 11  # the width of one neighbour
# Keyed by the directions in which lines leave a cell: up, down, left and right.
_JOINTS = {"ud": "│", "lr": "─", "ur": "╰", "ul": "╯", "dr": "╭", "dl": "╮", "ulr": "┴", "dlr": "┬"}
_JOINTS |= {"udr": "├", "udl": "┤", "udlr": "┼"}


class Neighbours:
    """Layers lead to layers, and ops to ops, in and out of bodies."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def before(self, item: Item) -> list[Item]:
        if isinstance(item, Layer):
            return list(dict.fromkeys(self.outline.layer_of(value.op) or value.op for value in item.inputs))
        with notes.silenced():
            sources = [each.op for each in self.outline.model.producers(item, 1)]
        return [op for op in dict.fromkeys([*sources, *item.control_inputs]) if op.exists]

    def after(self, item: Item) -> list[Item]:
        if isinstance(item, Layer) or (self.outline.is_input(item) and item in self._reading_layers):
            return list(self._reading_layers.get(item, ()))
        with notes.silenced():
            readers: list[Operation] = [each.op for each in self.outline.model.consumers(item, 1)]
        return list(dict.fromkeys([*readers, *item.control_outputs]))

    @cached_property
    def _reading_layers(self) -> dict[Item, list[Layer]]:
        found: dict[Item, list[Layer]] = {}
        for layer in self.outline.layers:
            for source in self.before(layer):
                found.setdefault(source, []).append(layer)
        return found


class _Place(NamedTuple):
    item: Item
    start: int
    text: str

    @property
    def middle(self) -> int:
        return self.start + cell_len(self.text) // 2


class Graph(Widget, can_focus=True):
    """Up leads to the marked input and down to the marked consumer. Left and right move the marks."""

    BINDINGS = at_once(
        Binding("up,k", "walk(0)", show=False),
        Binding("down,j", "walk(1)", show=False),
        Binding("left,h", "choose(-1)", show=False),
        Binding("right,l", "choose(1)", show=False),
    )

    def __init__(self, neighbours: Neighbours, go_to: Callable[[Item], None]) -> None:
        super().__init__(id="graph")
        self._neighbours, self._go_to = neighbours, go_to
        self._item: Item | None = None
        self._sides: Sequence[Sequence[Item]] = ((), ())
        self._choice = 0

    def show(self, item: Item | None) -> None:
        self._item, self._choice = item, 0
        self._sides = (self._neighbours.before(item), self._neighbours.after(item)) if item else ((), ())
        self.refresh()

    def action_choose(self, by: int) -> None:
        self._choice = (self._choice + by) % max(*map(len, self._sides), 1)
        self.refresh()

    def action_walk(self, side: int) -> None:
        if self._sides[side]:
            self._go_to(self._marked(side))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        for place in self._places((offset.y - self._top) // 4) if offset and offset.y - self._top in (0, 4) else ():
            if offset and place.start <= offset.x < place.start + cell_len(place.text):
                self._go_to(place.item)

    def render_line(self, y: int) -> Strip:
        width, line, y = self.size.width, Line(), y - self._top
        if self._item and y in (0, 4):
            line = self._names(y // 4)
        elif self._item and y in (1, 3):
            line = [(self._joints(y // 2), "dim")]
        elif self._item and y == 2:
            text = f" {fitted(self._neighbours.outline.label(self._item), width - 2)} "
            line = [(" " * (width // 2 - cell_len(text) // 2), ""), (text, "bold reverse")]
        return strip_of(line, width)

    @property
    def _top(self) -> int:
        """The line of the inputs. The drawing has five."""
        return max(self.size.height - 5, 0) // 2

    def _marked(self, side: int) -> Item:
        return self._sides[side][min(self._choice, len(self._sides[side]) - 1)]

    def _places(self, side: int) -> list[_Place]:
        """As many as fit, around the marked one."""
        items, width = self._sides[side], self.size.width
        margin = 5 if len(items) > width // _NARROWEST else 0  # for the counts of those that do not fit
        fit = max((width - 2 * margin) // _NARROWEST, 1)
        first = min(self._choice, len(items) - 1) // fit * fit
        shown, places = items[first : first + fit], []
        for at, item in enumerate(shown):
            room = (width - 2 * margin) // len(shown)
            text = fitted(self._neighbours.outline.label(item), max(room - 1, 2))
            middle = width // 2 if 2 * at + 1 == len(shown) else margin + at * room + room // 2
            places.append(_Place(item, middle - cell_len(text) // 2, text))
        return places

    def _names(self, side: int) -> Line:
        if not (places := self._places(side)):
            text = ("no inputs", "no consumers")[side]
            return [(" " * (self.size.width // 2 - len(text) // 2) + text, "dim")]
        before = self._sides[side].index(places[0].item)
        after = len(self._sides[side]) - before - len(places)
        line: Line = [(f"+{before}" if before else "", "dim")]
        for place in places:
            is_marked = self.has_focus and place.item is self._marked(side)
            line.append((" " * (place.start - sum(cell_len(text) for text, _ in line)), ""))
            line.append((place.text, "bold underline green" if is_marked else ""))
        return [*line, (f" +{after}" if after else "", "dim")]

    def _joints(self, side: int) -> str:
        ends, centre = [place.middle for place in self._places(side)], self.size.width // 2
        if not ends:
            return ""
        ups, downs = (ends, [centre]) if side == 0 else ([centre], ends)
        first, last = min(*ends, centre), max(*ends, centre)
        ways = (
            "u" * (x in ups) + "d" * (x in downs) + "l" * (x > first) + "r" * (x < last) for x in range(first, last + 1)
        )
        return " " * first + "".join(map(_JOINTS.__getitem__, ways))
