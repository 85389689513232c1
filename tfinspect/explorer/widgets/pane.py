"""A pane of lines that scrolls, and the helpers that the other widgets share."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import islice

from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tfinspect.base import notes
from tfinspect.base.errors import Error
from tfinspect.base.text import printable
from tfinspect.base.viewable import viewing
from tfinspect.commands.spelling import ExplorerSpelling
from tfinspect.render.output import has_colour
from tfinspect.render.screen import BAD, Line, Screen, plain_name

Drawing = Callable[[Screen, int], Iterable[Line]]  # takes the width as a screen, and the height
_MOST_LINES = 5000


def strip_of(line: Line, width: int | None = None) -> Strip:
    strip = Strip([Segment(text, Style.parse(style)) for text, style in line])
    return strip if width is None else strip.crop_extend(0, width, Style())


def fitted(text: str, width: int) -> str:
    """A printable text, cut to a width. A name's end says the most, so its start is cut."""
    text = printable(text)
    return text if len(text) <= width else "…" + text[len(text) - width + 1 :]


class _Quiet(notes.Silent):
    spelling = ExplorerSpelling()


class _PaneScreen(Screen):
    see_all = "eval --full"

    def short(self, name: str) -> str:
        return fitted(plain_name(name), max(self.width - 24, 12))


class Pane(ScrollView, can_focus=True):
    """Its lines are made on another thread, as a large array takes time, and again for each new size."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._strips: list[Strip] = []
        self._drawing: Drawing | None = None
        self._latest: object = None

    def show(self, drawing: Drawing) -> None:
        self._drawing, self._latest = drawing, object()
        if self.size.width:
            size = Size(self.size.width - 1, self.size.height)  # less the scroll bar
            self.run_worker(partial(self._draw, drawing, size, self._latest), thread=True, exclusive=True)

    def on_resize(self) -> None:
        if self._drawing:
            self.show(self._drawing)

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        strip = self._strips[top + y] if top + y < len(self._strips) else Strip([])
        return strip.crop_extend(left, left + self.size.width, Style())

    def _draw(self, drawing: Drawing, size: Size, token: object) -> None:
        screen = _PaneScreen(size.width, True, has_colour())
        try:
            with viewing(), notes.listening(_Quiet()):
                lines = list(islice(drawing(screen, size.height), _MOST_LINES + 1))
        except Error as error:
            lines = list(screen.wrapped(str(error), BAD))
        if lines[_MOST_LINES:]:
            lines[-1] = [("There is more. Press s for the command that prints it all.", "dim")]
        self.call_later(self._take, list(map(strip_of, lines)), token)

    def _take(self, strips: list[Strip], token: object) -> None:
        if token is self._latest:
            self._strips = strips
            self.virtual_size = Size(max((strip.cell_length for strip in strips), default=0), len(strips))
            self.scroll_to(0, 0, animate=False, immediate=True)
            self.refresh()


def at_once(*bindings: BindingType) -> list[BindingType]:
    """Priority bindings. Textual queues other keys for the focused widget, so typing ahead would miss a new prompt."""
    return [replace(each, priority=True) for each in Binding.make_bindings(bindings)]
