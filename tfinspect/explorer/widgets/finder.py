"""The search prompt. While it is open, the tree shows its matches."""

from collections.abc import Callable
from functools import cached_property

from tfinspect.explorer.outline import Item, Node, Outline
from tfinspect.explorer.widgets.bars import Prompt
from tfinspect.explorer.widgets.tree import Tree
from tfinspect.render.screen import plain_name

_MOST_ROWS = 500


class Search:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline

    def matches(self, query: str) -> tuple[list[Node], int]:
        """Rows for the first matches, and how many there are. Each word must be in the name or the type.

        The best matches come first: the last word ends a name or a type, and the other words are whole scopes.
        Among equals, layers come before ops.
        """
        words, texts = query.lower().split(), self._texts
        found = range(len(texts)) if words else []
        for word in words:
            found = [at for at in found if word in texts[at]]
        best = found
        for whole in [*(f"/{word}/" for word in words[:-1]), *(f"/{word}\n" for word in words[-1:])]:
            best = [at for at in best if whole in texts[at]] or best
        items = [self._items[at] for at in dict.fromkeys([*best[:_MOST_ROWS], *found[:_MOST_ROWS]])]
        return [Node(plain_name(item.name), item) for item in items], len(found)

    def prepare(self) -> None:
        """Build the index ahead of the first search."""
        self._texts  # noqa: B018

    @cached_property
    def _items(self) -> list[Item]:
        outline = self._outline
        inputs = [node.item for node in outline.roots if node.item and not node.ops]
        in_layers = [op for layer in outline.layers for op in layer.ops]
        return [*outline.layers, *dict.fromkeys([*inputs, *in_layers, *outline.ops])]

    @cached_property
    def _texts(self) -> list[str]:
        """A slash before and a line end after each name and type let `matches` tell a whole one."""
        layers = [f"/{layer.name}\n/{layer.kind}\n".lower() for layer in self._outline.layers]
        return layers + [f"/{op.name}\n/{op.type}\n".lower() for op in self._items[len(layers) :]]  # type: ignore[union-attr]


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
