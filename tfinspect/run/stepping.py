"""The advice to step past an op by feeding its outputs, given only where that can work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tfinspect.graph.modules import in_module
from tfinspect.model import BodyKind, Operation
from tfinspect.notes import spelled
from tfinspect.text import printable

_MOST_FEEDS = 4
_is_cutting = ContextVar("is_cutting", default=False)


@contextmanager
def by_cutting() -> Iterator[None]:
    """Within this block the advice is to cut there, as `extract` steps past an op in that way."""
    token = _is_cutting.set(True)
    try:
        yield
    finally:
        _is_cutting.reset(token)


def feeds_past(op: Operation) -> str | None:
    """The feeds that make an op needless. None if it gives no value, gives a handle, or is out of a feed's reach."""
    read = [value for value in op.outputs if value.consumers or value in op.graph.results] or op.outputs[:1]
    if in_module(op) or any(graph.kind == BodyKind.OTHER for graph in op.graph.lineage()):
        return None
    if (op.registered and not read) or any(value.dtype and value.dtype.is_handle for value in read):
        return None
    names = [value.name if op.num_outputs > 1 else op.name for value in read] or [op.name]
    shown = [printable(name) for name in names[:_MOST_FEEDS]]
    feeds = spelled().option("inputs", *shown) if _is_cutting.get() else " ".join(map(spelled().feed, shown))
    return feeds + " and so on" * (len(names) > _MOST_FEEDS)


def with_step_past(op: Operation, remedy: str = "") -> str:
    """A sentence with a remedy, the feeds past an op, or both. It is empty if there is neither."""
    feeds = feeds_past(op)
    if not feeds:
        return remedy and f"{remedy}."
    return f"{remedy}, or step past it: {feeds}" if remedy else f"Step past it: {feeds}"
