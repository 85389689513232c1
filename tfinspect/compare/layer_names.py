"""Which layer an op lies in, under any of a model's signatures."""

from functools import cached_property

from tfinspect.compare.matching import without_calls
from tfinspect.graph.calls import Place, place
from tfinspect.layers.layer import Layer
from tfinspect.model import Operation
from tfinspect.run.opened import Opened


def name_inside(layer: str | None, name: str) -> str:
    """An op's name from its layer's scope on. The whole name, if it is stored elsewhere."""
    return f"/{without_calls(name)}".split(f"/{layer}/", 1)[-1].removeprefix("/")


class LayerNames:
    """The layer of an op, also in another signature's call of the same function."""

    def __init__(self, opened: Opened) -> None:
        self._opened = opened

    def of(self, op: Operation) -> str | None:
        layer = self.layer(op)
        return layer.name if layer else None

    def layer(self, op: Operation) -> Layer | None:
        return self._opened.layers.of(op) or self._by_place.get(place(op))

    @cached_property
    def _by_place(self) -> dict[Place, Layer]:
        return {place(op): layer for layer in self._opened.layers.all for op in layer.ops}
