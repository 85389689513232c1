"""Finding layers and ops by name or type, quickly enough for each key that is typed."""

from functools import cached_property

from tfinspect.explorer.outline import Item, Node, Outline
from tfinspect.render.names import plain_name

_MOST_ROWS = 500


class Search:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline

    def matches(self, query: str) -> tuple[list[Node], int]:
        """Rows for the first matches, and how many there are. Each word must be in the name or the type.

        Those come first in which the last word ends a name or a type, and the others are whole scopes. Then layers do.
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
        """Do now what the first search would."""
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
