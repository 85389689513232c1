"""The terminal that a result is laid out for, and the columns of a table."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tfinspect.api.model import Model
from tfinspect.base.text import printable
from tfinspect.graph.calls import without_calls
from tfinspect.names.lookup import ELLIPSIS

Span = tuple[str, str]  # text that is already printable, and a rich style
Line = list[Span]

TYPE, DTYPE, SHAPE, GOOD, BAD, WARN = "cyan", "green", "yellow", "bold green", "bold red", "bold yellow"
_WORTH_SHORTENING = 16  # characters


class Screen:
    see_all = "--full"  # what shows the values that a grid leaves out
    picture_rows: int | None = None  # the lines that a picture should fill, where there is a pane for it

    def __init__(self, width: int, terminal: bool = False, colour: bool = False, model: Model | None = None) -> None:
        """Nothing is shortened unless it is a terminal."""
        self.width, self.terminal, self.colour = max(width, 20), terminal, colour
        self._model = model if terminal else None
        self._cuts: list[str] = []  # the prefixes that a name may lose, the longest first
        self._short: dict[str, str] = {}

    def wrapped(self, text: str, style: str = "", indent: str = "") -> Iterator[Line]:
        for line in wrap(printable(text), self.width - len(indent)):
            yield [(indent + line, style)]

    def flowed(self, spans: Line) -> Iterator[Line]:
        """One line if it fits. Otherwise it breaks where a span starts with two spaces."""
        line: Line = []
        for span in spans:
            if line and span[0].startswith("  ") and sum(len(text) for text, _ in [*line, span]) > self.width:
                yield line
                line = []
            line.append(span)
        yield line

    def share_prefix(self, names: Sequence[str]) -> Iterator[Line]:
        """Choose the prefix that `short` leaves out, and give the line that shows it. The first choice stands."""
        if not self._model or self._cuts or len(names) < 2:
            return
        prefix = best_prefix(names[:: len(names) // 2000 + 1])
        self._cuts = [prefix[: at + 1] for at in range(len(prefix) - 1, _WORTH_SHORTENING - 2, -1) if prefix[at] == "/"]
        lost = {len(name) - len(short) + len(ELLIPSIS) for name in names if (short := self._shortened(name)) != name}
        if lost:
            always, at_times = printable(prefix[: min(lost)]), printable(prefix[min(lost) : max(lost)])
            yield [(f"{ELLIPSIS} is {always}" + (f"[{at_times}]" if at_times else ""), "dim")]

    def short(self, name: str) -> str:
        """A name to show. It is shortened only as far as the short form leads back to the same op."""
        return printable(self._shortened(name))

    def _shortened(self, name: str) -> str:
        if self._model and self._cuts and name not in self._short:
            op_name = name if self._model.find(name) else name.rpartition(":")[0] or name
            for cut in filter(name.startswith, self._cuts):
                if [op.name for op in self._model.ending_in(op_name[len(cut) :], nearest=True)] == [op_name]:
                    self._short[name] = ELLIPSIS + name[len(cut) :]
                    break
        return self._short.get(name, name)


def wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width, 10), break_long_words=False, break_on_hyphens=False) or [""]


def best_prefix(names: Sequence[str]) -> str:
    """The scope whose omission saves the most characters, if enough names share it."""
    counts = Counter(name[: at + 1] for name in names for at, letter in enumerate(name[:-1]) if letter == "/")
    shared = [p for p, times in counts.items() if len(p) >= _WORTH_SHORTENING and times > max(1, len(names) * 0.2)]
    return max(shared, key=lambda prefix: len(prefix) * counts[prefix], default="")


Item = TypeVar("Item")


@dataclass
class Column(Generic[Item]):
    title: str
    cell: Callable[[Item], object]  # None is an empty cell
    style: str = ""
    kind: str = "text"  # or "name" (shortened by its shared prefix), "number" (to the right), "prose" (wrapped)
    shown: Callable[[Item], object] | None = None  # the cell on a terminal, where it differs
    only: str = ""  # "tsv" or "table"
    spare: bool = False  # a narrow terminal may leave it out


def numeric(
    title: str, cell: Callable[[Item], object], shown: Callable[[Item], object] | None = None, style: str = ""
) -> Column[Item]:
    """A column of numbers."""
    return Column(title, cell, style, "number", shown)


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def plain_name(name: str) -> str:
    """A name without the calls around it. A call itself keeps its name."""
    return "/".join(without_calls(name)) or name
