"""The tree of layers and ops. It draws only the rows that show, so that its size costs nothing."""

from collections.abc import Callable

from rich.cells import cell_len, set_cell_size
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tfinspect.base.text import brief
from tfinspect.explorer.colouring import Measure, by_parameters
from tfinspect.explorer.outline import Item, Node, Outline, outputs_of
from tfinspect.explorer.widgets.pane import at_once, fitted, strip_of
from tfinspect.layers.layer import Layer
from tfinspect.render.numbers import bar
from tfinspect.render.screen import SHAPE, TYPE, Line
from tfinspect.tensors.shapes import shape_text

_HEAT = ("blue", "green", "yellow", "red", "bold red")
_AMOUNT, _BAR, _KIND = 8, 5, 15  # the widths of columns


class Tree(ScrollView, can_focus=True):
    BINDINGS = at_once(
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1000000)", show=False),
        Binding("end", "page(1000000)", show=False),
        Binding("right,l", "unfold", show=False),
        Binding("left,h", "fold", show=False),
        Binding("enter,space", "flip", show=False),
    )

    def __init__(self, outline: Outline, moved: Callable[[Node | None], None]) -> None:
        super().__init__(id="tree")
        self._outline, self._moved = outline, moved
        self._parameters = by_parameters(outline)
        self.measure: Measure | None = None
        self.border_subtitle = self._parameters.name
        self.rows = list(outline.roots)
        self._cursor = 0

    @property
    def node(self) -> Node | None:
        return self.rows[self._cursor] if self.rows else None

    @property
    def _has_bars(self) -> bool:
        return bool(self.measure) and self.size.width >= 48

    def show_rows(self, rows: list[Node], cursor: int = 0) -> None:
        self.rows = rows
        self.virtual_size = Size(0, len(rows))
        self._go(cursor)

    def show_node(self, node: Node | None) -> None:
        """The outline, with the cursor on one of its rows."""
        above = node.parent if node else None
        while above:
            above.is_open, above = True, above.parent
        rows = [row for root in self._outline.roots for row in root.visible()]
        self.border_title = "Layers" if self._outline.layers else "Ops"
        self.show_rows(rows, rows.index(node) if node else 0)

    def show_matches(self, rows: list[Node], total: int) -> None:
        self.border_title = f"{total:,} found" + (f", the first {len(rows):,}" if total > len(rows) else "")
        self.show_rows(rows)

    def paint(self, measure: Measure | None) -> None:
        self.measure, name = measure, (measure or self._parameters).name
        self.border_subtitle = {"range": "range: the largest magnitude", "error": "error: signal/noise"}.get(name, name)
        self.refresh()

    def reveal(self, item: Item) -> None:
        self.show_node(self._outline.row_of(item))

    def on_resize(self) -> None:
        self._follow()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (at := offset.y + self.scroll_offset.y) < len(self.rows):
            is_on_marker = offset.x <= 2 * self.rows[at].depth + 1
            self._go(at)
            if is_on_marker or event.chain == 2:
                self.action_flip()

    def action_move(self, by: int) -> None:
        self._go(self._cursor + by)

    def action_page(self, by: int) -> None:
        self._go(self._cursor + by * max(self.size.height - 1, 1))

    def action_flip(self) -> None:
        if (node := self.node) and node.can_open:
            shown = sum(1 for _ in node.visible())
            node.is_open = not node.is_open
            self.rows[self._cursor : self._cursor + shown] = node.visible()
            self.show_rows(self.rows, self._cursor)

    def action_unfold(self) -> None:
        if self.node and self.node.is_open:
            self.action_move(1)
        else:
            self.action_flip()

    def action_fold(self) -> None:
        if self.node and self.node.is_open:
            self.action_flip()
        elif self.node and self.node.parent:
            self._go(self.rows.index(self.node.parent))

    def render_line(self, y: int) -> Strip:
        at, width = y + self.scroll_offset.y, self.scrollable_content_region.width
        line = self._row(self.rows[at], width) if at < len(self.rows) else []
        if at == self._cursor:
            end = len(line) - self._has_bars  # a reversed bar would show the opposite
            line = [("".join(text for text, _ in line[:end]), "bold reverse"), *line[end:]]
        return strip_of(line, width)

    def _go(self, at: int) -> None:
        self._cursor = max(min(at, len(self.rows) - 1), 0)
        self._follow()
        self.call_after_refresh(self._follow)  # new rows can be scrolled to only once they are laid out
        self.refresh()
        self._moved(self.node)

    def _follow(self) -> None:
        self.scroll_to_region(Region(0, self._cursor - 1, 1, 3), animate=False, immediate=True, x_axis=False)

    def _row(self, node: Node, width: int) -> Line:
        """The name has the room that it needs first. Then come the amount, the shape and the kind."""
        measure = self.measure or self._parameters
        amount = measure.of(node)
        heat = _HEAT[int(measure.share(amount) * 3.99)] if self.measure and amount is not None else ""
        heat = _HEAT[-1] if amount is not None and measure.text(amount) in ("NaN", "Inf") else heat
        right: Line = [(("" if amount is None else measure.text(amount)).rjust(_AMOUNT), heat or "dim")]
        if self._has_bars:
            right.append((" " + bar(measure.share(amount or 0), _BAR).ljust(_BAR), heat))
        lead = "  " * min(node.depth, width // 8) + ("▾ " if node.is_open else "▸ " if node.can_open else "  ")
        room = width - len(lead) - sum(len(text) for text, _ in right)
        has_kinds, shape = width >= 56 + (_BAR + 1) * bool(self.measure), self._shape(node)
        if has_kinds:
            shape = shape.ljust(16)
        for text, style in ((shape, SHAPE), (brief(node.kind, _KIND).ljust(_KIND) * has_kinds, TYPE)):
            if text and room - cell_len(text) - 1 >= min(len(node.label), 24):
                right.insert(0, (f" {text}", style))
                room -= cell_len(text) + 1
        own = "bold" if isinstance(node.item, Layer) else "" if node.item else "italic"
        room = max(room, 2)
        return [(lead, "dim"), (set_cell_size(fitted(node.label, room), room), f"{own} {heat}".strip()), *right]

    def _shape(self, node: Node) -> str:
        if not (outputs := outputs_of(node.item)):
            return ""
        weight = self._outline.weight(outputs[0].op) if outputs[0].dtype == "resource" else None
        shape = weight.shape if weight else self._outline.model.known_shape(outputs[0])
        return ("" if shape is None else shape_text(shape)) + (f" +{len(outputs) - 1}" if outputs[1:] else "")
