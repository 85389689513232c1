"""What a layer or an op reads, and what reads it."""

from functools import cached_property

from tfinspect import notes
from tfinspect.api import Layer, Operation
from tfinspect.explorer.outline import Item, Outline


class Neighbours:
    """Layers lead to layers, and ops to ops, in and out of bodies."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline

    def before(self, item: Item) -> list[Item]:
        if isinstance(item, Layer):
            return list(dict.fromkeys(self.outline.layer_of(value.op) or value.op for value in item.inputs))
        with notes.listening(notes.Silent()):
            sources = [each.op for each in self.outline.model.producers(item, 1)]
        return [op for op in dict.fromkeys([*sources, *item.control_inputs]) if op.exists]

    def after(self, item: Item) -> list[Item]:
        if isinstance(item, Layer) or (self.outline.is_input(item) and item in self._reading_layers):
            return list(self._reading_layers.get(item, ()))
        with notes.listening(notes.Silent()):
            readers: list[Operation] = [each.op for each in self.outline.model.consumers(item, 1)]
        return list(dict.fromkeys([*readers, *item.control_outputs]))

    @cached_property
    def _reading_layers(self) -> dict[Item, list[Layer]]:
        found: dict[Item, list[Layer]] = {}
        for layer in self.outline.layers:
            for source in self.before(layer):
                found.setdefault(source, []).append(layer)
        return found
