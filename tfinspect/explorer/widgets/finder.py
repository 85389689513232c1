"""The search prompt. While it is open, the tree shows its matches."""

from collections.abc import Callable

from tfinspect.explorer.outline import Node, Outline
from tfinspect.explorer.search import Search
from tfinspect.explorer.widgets.bars import Prompt
from tfinspect.explorer.widgets.tree import Tree


class Finder(Prompt):
    def __init__(self, outline: Outline, tree: Tree, ended: Callable[[Node | None], None]) -> None:
        """`ended` gets the row that was left, if the search has led to another."""
        super().__init__("search", "Search by name or type. ↑ ↓ choose, and Enter goes there.", self._finish)
        self.search, self._outline, self._rows, self._ended = Search(outline), outline, tree, ended
        self._left: Node | None = None
        self._shown = ""  # the text whose matches the tree has

    def begin(self) -> None:
        self._left, self._shown = self._rows.node, ""
        self.ask()

    def on_input_changed(self) -> None:
        if self.display:
            self._show_matches()

    def action_step(self, by: int) -> None:
        self._show_matches()
        self._rows.action_move(by)

    def _show_matches(self) -> None:
        if (text := self.value.strip()) == self._shown:
            return
        self._shown = text
        if text:
            self._rows.show_matches(*self.search.matches(text))
        else:
            self._rows.show_node(self._left)

    def _finish(self, is_entered: bool) -> None:
        self._show_matches()
        node = self._rows.node if is_entered and self._shown else None
        self._rows.show_node(self._outline.row_of(node.item) if node and node.item else self._left)
        self._ended(self._left if node else None)
