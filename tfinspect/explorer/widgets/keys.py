"""Keys that act in the order in which they were typed."""

from dataclasses import replace

from textual.binding import Binding, BindingType


def at_once(*bindings: BindingType) -> list[BindingType]:
    """Textual queues a key for the widget in focus. Keys typed ahead would miss a prompt that the first one opens."""
    return [replace(each, priority=True) for each in Binding.make_bindings(bindings)]
