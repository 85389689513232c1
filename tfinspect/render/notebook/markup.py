"""Reports as HTML of bounded size. Text is escaped here; `parts` are what these functions returned.

Styles are inline, as notebooks drop a <style> from output that they do not trust. Text takes the page's own colour or
a middle tone, on the page's own background, so that light and dark themes both work.
"""

import base64
import html
from collections.abc import Iterable, Iterator, Sequence

from tfinspect.base.text import brief, count, printable
from tfinspect.names.lookup import ELLIPSIS
from tfinspect.render.report import Listing
from tfinspect.render.screen import BAD, Column, Item, Line, Screen, best_prefix, cell_text
from tfinspect.render.table import ALARMS

MOST_ROWS = 200  # of a table, or lines of text
_LAST_ROWS = 50  # of those, how many come from the end
_LONGEST_TEXT = 300  # characters in a cell or a span
_LONGEST_UNBROKEN = 30  # characters. A longer cell wraps where the page is narrow, so that the numbers stay in sight
_WIDTH = 100  # characters, for what a report lays out itself

_COLOURS = {
    "red": "#e0393e",
    "green": "#23893c",
    "yellow": "#a66f00",
    "blue": "#3579de",
    "magenta": "#b04fc4",
    "cyan": "#0f8594",
}
_CSS = {"bold": "font-weight:bold", "dim": "opacity:.7"} | {name: f"color:{code}" for name, code in _COLOURS.items()}
_FONT = "font-family:ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:12px;line-height:1.4"
_SCROLLING = "max-height:480px;overflow:auto;scrollbar-color:#888 transparent"


class Page(Screen):
    """What a report is laid out for in a notebook."""

    see_all = ".array"

    def __init__(self) -> None:
        super().__init__(_WIDTH, terminal=True, colour=True)
        self._prefix = ""

    def share_prefix(self, names: Sequence[str]) -> Iterator[Line]:
        if not self._prefix and (prefix := best_prefix([name[:_LONGEST_TEXT] for name in names[:2000]])):
            self._prefix = prefix
            yield [(f"{ELLIPSIS} is {printable(prefix)}", "dim")]

    def short(self, name: str) -> str:
        shares = self._prefix and name.startswith(self._prefix)
        return printable(ELLIPSIS + name.removeprefix(self._prefix) if shares else name)


def frame(parts: Iterable[str]) -> str:
    """A whole view. The classes keep MathJax from typesetting a name that has dollar signs."""
    classes = "tfinspect tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="{_FONT};text-align:left">{"".join(parts)}</div>'


def section(parts: Iterable[str]) -> str:
    return f'<div style="margin-bottom:12px">{"".join(parts)}</div>'


def paragraph(text: str, style: str = "dim") -> str:
    return f'<div style="margin:4px 0">{_span(text, style, 2 * _LONGEST_TEXT)}</div>' if text else ""


def lines(content: Iterable[Line]) -> str:
    """A report's terminal lines, without the middle ones if they are many."""
    every = list(content)
    head, hidden, tail = _ends(every)
    gap: list[Line] = [[(f"⋮ {count(hidden, 'more line')}", "dim")]] if hidden else []
    text = "\n".join("".join(_span(*span) for span in line) for line in [*head, *gap, *tail])
    style = f"{_FONT};{_SCROLLING};white-space:pre;margin:0;padding:0;color:inherit;background:none"
    return f'<pre style="{style}">{text}</pre>' if text else ""


def table(listing: Listing[Item], see_rest: str = "") -> str:
    """A listing's terminal columns and its footer, without the middle rows if they are many.

    `see_rest` is how to get at those rows, with {} for their slice.
    """
    head, hidden, tail = _ends(listing.items)
    items, page = [*head, *tail], Page()
    described = ((c, [cell_text((c.shown or c.cell)(i)) for i in items]) for c in listing.columns if c.only != "tsv")
    columns = [(column, texts) for column, texts in described if any(texts)]
    if not columns:
        return paragraph(listing.footer)
    columns[1:] = sorted(columns[1:], key=lambda each: each[0].style != BAD)  # a wide table scrolls, but not past NaN
    prefix = lines(page.share_prefix([text for column, texts in columns if column.kind == "name" for text in texts]))
    rows = [
        "<tr>" + "".join(_cell(column, texts[row], page) for column, texts in columns) + "</tr>"
        for row in range(len(items))
    ]
    if hidden:
        advice = see_rest.format(f"{len(head)}:{len(head) + min(hidden, MOST_ROWS)}")
        gap = _span(f"⋮ {count(hidden, 'more row')}" + (f"; {advice} shows the next" if advice else ""), "bold dim")
        rows.insert(len(head), f'<tr><td colspan="{len(columns)}" style="text-align:left">{gap}</td></tr>')
    titles = "".join(f'<th style="{_layout(column)}">{_span(column.title, "dim")}</th>' for column, _ in columns)
    style = f"{_FONT};border-collapse:collapse;table-layout:auto;width:auto;margin:0;color:inherit"
    whole = f'<table style="{style}"><thead><tr>{titles}</tr></thead><tbody>{"".join(rows)}</tbody></table>'
    return f'{prefix}<div style="{_SCROLLING}">{whole}</div>{paragraph(listing.footer)}'


def image(png: bytes, width: int, height: int, description: str) -> str:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    style = "image-rendering:pixelated;max-width:100%;margin:6px 0 0"
    return f'<img src="{source}" width="{width}" height="{height}" alt="{html.escape(description)}" style="{style}">'


def drawing(svg: str) -> str:
    """Graphviz's SVG, whose text Graphviz has escaped. It brings its own white background."""
    return f'<div style="{_SCROLLING};max-height:720px">{svg[svg.index("<svg") :]}</div>'


def _ends(items: Sequence[Item]) -> tuple[Sequence[Item], int, Sequence[Item]]:
    """The first items, how many are left out after them, and the last."""
    if len(items) <= MOST_ROWS:
        return items, 0, []
    return items[: MOST_ROWS - _LAST_ROWS], len(items) - MOST_ROWS, items[-_LAST_ROWS:]


def _cell(column: Column[Item], text: str, page: Page) -> str:
    style = ALARMS.get(text, "") if column.style == "alarm" else column.style
    shown = page.short(text) if column.kind == "name" else text
    return f'<td style="{_layout(column, len(shown) > _LONGEST_UNBROKEN)}">{_span(shown, style)}</td>'


def _layout(column: Column[Item], wraps: bool = False) -> str:
    side = "right" if column.kind == "number" else "left"
    spacing = f"pre-wrap;overflow-wrap:anywhere;min-width:{_LONGEST_UNBROKEN}ch" if wraps else "pre"
    return f"text-align:{side};padding:1px 8px;white-space:{spacing}"


def _span(text: str, style: str, longest: int = _LONGEST_TEXT) -> str:
    """`style` is a terminal's, such as "bold red"."""
    escaped = html.escape(brief(brief(text, longest), longest), quote=False)  # spelling out controls lengthens it
    css = ";".join(_CSS[word] for word in style.split() if word in _CSS)
    return f'<span style="{css}">{escaped}</span>' if css and text else escaped
