"""Aligned columns as padded spans, which is a hundred times faster than rich's Table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells, set_cell_size

from tfinspect.base.text import printable
from tfinspect.render.screen import BAD, DTYPE, SHAPE, WARN, Column, Item, Line, Screen, cell_text, wrap

_GAP = 2
_NARROWEST = {"name": 12, "prose": 24, "text": 8}
ALARMS = {"error": BAD, "warning": WARN, "removed": "red", "added": "green", "changed": "yellow"}


@dataclass
class _Sized:
    title: str
    kind: str
    style: str
    spare: bool
    cells: list[str]
    lengths: list[int]  # sorted
    width: int

    def narrow(self, excess: int, share: float) -> None:
        """Give up to `excess` of the width, but keep room for this share of the cells."""
        is_fact = self.style in (DTYPE, SHAPE) and self.kind == "text"  # of no use when cut, unless it is a list
        if excess > 0 and self.kind in _NARROWEST:
            needed = self.lengths[int(share * (len(self.lengths) - 1))] if share and self.kind != "prose" else 0
            least = max(needed, 24 if is_fact else _NARROWEST[self.kind], len(self.title))
            self.width = min(self.width, max(self.width - excess, least))


def table(
    items: Sequence[Item], columns: Sequence[Column[Item]], screen: Screen, indent: Callable[[Item], str] | None = None
) -> Iterator[Line]:
    """A name is never cut: where one is too long for its column, the rest of its row goes on the next line."""
    texts = [[cell_text((column.shown or column.cell)(item)) for item in items] for column in columns]
    names = [text for column, each in zip(columns, texts, strict=True) if column.kind == "name" for text in each]
    yield from screen.share_prefix(names)
    sized = []
    for column, each in zip(columns, texts, strict=True):
        cells = list(map(screen.short if column.kind == "name" else printable, each))
        if indent and column is columns[0]:
            cells = [indent(item) + cell for item, cell in zip(items, cells, strict=True)]
        if any(cells):
            lengths = sorted(map(cell_len, cells))
            width = max(lengths[-1], len(column.title))
            sized.append(_Sized(column.title, column.kind, column.style, column.spare, cells, lengths, width))
    if screen.terminal:
        _fit(sized, screen.width)
    if any(column.title for column in sized):
        yield from _row([column.title for column in sized], sized, "bold dim")
    for row in zip(*(column.cells for column in sized), strict=True):
        yield from _row(row, sized)


def _fit(columns: list[_Sized], room: int) -> None:
    """Narrow prose and a few long cells first, then drop spare columns from the right, and then narrow the rest."""

    def excess() -> int:
        return sum(column.width + _GAP for column in columns) - _GAP - room

    for column in sorted(columns, key=lambda column: ("prose", "text", "name", "number").index(column.kind)):
        column.narrow(excess(), 0.9)
    for column in reversed([column for column in columns if column.spare]):
        if excess() > 0:
            columns.remove(column)
    for share in (0.6, 0):
        for column in sorted(columns, key=lambda column: column.kind != "name"):
            column.narrow(excess(), share)
    for column in sorted(columns, key=lambda column: column.kind != "name"):
        column.width = max(column.width, min(column.width - min(excess(), 0), column.lengths[-1]))


def _row(cells: Sequence[str], columns: Sequence[_Sized], style: str = "") -> Iterator[Line]:
    line: Line = []
    used = start = 0
    for cell, column in zip(cells, columns, strict=True):
        length, pieces = cell_len(cell), [cell] if cell else []
        if length > column.width and column.kind == "prose":
            pieces = [part for piece in wrap(cell, column.width) for part in chop_cells(piece, column.width)]
        elif length > column.width and column.kind == "text":
            pieces = [set_cell_size(cell, column.width - 1) + "…"]
        begin = start + (column.width - length if column.kind == "number" else 0)
        for number, piece in enumerate(pieces):
            if number or (line and used >= begin):
                yield line
                line, used = [], 0
            own = ALARMS.get(cell, "") if column.style == "alarm" else column.style
            line += [(" " * (begin - used), ""), (piece, style or own)]
            used = begin + cell_len(piece)
        start += column.width + _GAP
    yield line
