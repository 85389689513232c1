"""What a record needs to show itself in a notebook, or at Python's prompt.

`render/notebook/` makes the text and the HTML. `tfinspect/__init__.py` registers it here, so that imports point down.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, SupportsIndex, TypeVar, overload

Class = TypeVar("Class", bound=type)
Item = TypeVar("Item")

_views: dict[str, Callable[[object], str]] = {}


def register(html: Callable[[object], str], headline: Callable[[object], str]) -> None:
    _views.update(html=html, headline=headline)


def viewable(kind: Class) -> Class:
    """Give a class an HTML view. It is a decorator because a NamedTuple can have no other base."""
    setattr(kind, "_repr_html_", lambda record: _views["html"](record) if _views else None)  # noqa: B010
    return kind


def headlined(kind: Class) -> Class:
    """As `viewable`, and a `repr` of one line takes the place of the one that lists every field or item."""
    whole: Any = kind.__repr__
    setattr(kind, "__repr__", lambda record: _views.get("headline", whole)(record))  # noqa: B010
    return viewable(kind)


@headlined
class Records(list[Item]):
    """A list that shows as one table. So does a slice of it, which is how to see the rows that a view leaves out."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return type(self)(found) if isinstance(index, slice) else found


class Viewing:
    """A view that is being rendered. It must not wait for a runtime, so it gets stored shapes, not inferred ones."""

    used_stored_shapes = False


current_view: ContextVar[Viewing | None] = ContextVar("current_view", default=None)


@contextmanager
def viewing() -> Iterator[Viewing]:
    token = current_view.set(view := Viewing())
    try:
        yield view
    finally:
        current_view.reset(token)
