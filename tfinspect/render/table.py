"""Aligned columns as padded spans, which is a hundred times faster than rich's Table."""

from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len

from tfinspect.render.report import Column, Item, cell_text
from tfinspect.render.screen import BAD, WARN, Line, Screen, wrap
from tfinspect.text import printable

_GAP = 2
_NARROWEST = 16
_ALARMS = {"error": BAD, "warning": WARN, "removed": "red", "added": "green", "changed": "yellow"}


def table(
    items: Sequence[Item], columns: Sequence[Column[Item]], screen: Screen, indent: Callable[[Item], str] | None = None
) -> Iterator[Line]:
    """A name is never cut. Where one is too long for its column, the rest of its row goes on the next line."""
    if not items:
        return
    cells = [[cell_text((column.shown or column.cell)(item)) for item in items] for column in columns]
    yield from screen.share_prefix(
        [c for column, each in zip(columns, cells, strict=True) if column.kind == "name" for c in each]
    )
    cells = [
        list(map(screen.short if c.kind == "name" else printable, each)) for c, each in zip(columns, cells, strict=True)
    ]
    if indent:
        cells[0] = [indent(item) + cell for item, cell in zip(items, cells[0], strict=True)]
    kept = [number for number, each in enumerate(cells) if any(each)]
    columns, cells = [columns[n] for n in kept], [cells[n] for n in kept]
    widths = _widths(columns, cells, screen.width)
    if any(column.title for column in columns):
        titles = [column.title for column in columns]
        yield from _row(titles, columns, widths, screen.width, "bold dim")
    for row in zip(*cells, strict=True):
        yield from _row(row, columns, widths, screen.width)


def _widths(columns: Sequence[Column[Item]], cells: list[list[str]], room: int) -> list[int]:
    """Each column's natural width. If they do not fit, the ones with a few long cells give way first."""
    lengths = [sorted(map(cell_len, each)) for each in cells]
    widths = [max(each[-1], len(column.title)) for column, each in zip(columns, lengths, strict=True)]
    for share in (0.95, 0.8, 0):
        for number in sorted(range(len(widths)), key=lambda n: (columns[n].kind != "prose", -widths[n])):
            excess = sum(widths) + _GAP * (len(widths) - 1) - room
            least = lengths[number][int(share * (len(lengths[number]) - 1))] if share else 0
            least = 32 if columns[number].kind == "prose" else max(least, _NARROWEST if not share else 0)
            if excess > 0 and (share or columns[number].kind in ("name", "prose")):
                widths[number] = min(widths[number], max(widths[number] - excess, least, len(columns[number].title)))
    return widths


def _row(
    cells: Sequence[str], columns: Sequence[Column[Item]], widths: list[int], room: int, style: str = ""
) -> Iterator[Line]:
    line: Line = []
    used = start = 0
    for cell, column, width in zip(cells, columns, widths, strict=True):
        length = cell_len(cell)
        begin = start + (max(width - length, 0) if column.kind == "number" else 0)
        pieces = wrap(cell, room - start) if column.kind == "prose" and start + length > room else [cell]
        if cell and line and used + 1 > begin:
            if sum(widths) + _GAP * len(widths) + used - start <= room - _GAP:
                begin = used + _GAP
            else:
                yield line
                line, used = [], 0
        for number, piece in enumerate(pieces if cell else ()):
            if number:
                yield line
                line, used = [], 0
            alarm = _ALARMS.get(cell, "") if column.style == "alarm" else column.style
            line += [(" " * (begin - used), ""), (piece, style or alarm)]
            used = begin + cell_len(piece)
        start += width + _GAP
    yield line
