"""What a record needs to show itself in a notebook, or at Python's prompt.

The words and the HTML are `render/notebook/`'s. That package is found by its name when something is first shown, so
that imports point down and no command pays for it.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, SupportsIndex, TypeVar, overload

Class = TypeVar("Class", bound=type)
Item = TypeVar("Item")


def viewable(kind: Class) -> Class:
    """Give a class an HTML view. It is a decorator because a NamedTuple can have no other base."""
    setattr(kind, "_repr_html_", _html)  # noqa: B010 - no type declares it
    return kind


def headlined(kind: Class) -> Class:
    """As `viewable`, and a `repr` of one line takes the place of the one that lists every field or item."""
    setattr(kind, "__repr__", _headline)  # noqa: B010 - the same
    return viewable(kind)


def _html(record: object) -> str:
    page: str = importlib.import_module("tfinspect.render.notebook.views").html_of(record)
    return page


def _headline(record: object) -> str:
    line: str = importlib.import_module("tfinspect.render.notebook.headlines").repr_of(record)
    return line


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
    """One view in the making. It must not wait for TensorFlow, so what would infer a shape takes the stored one."""

    used_stored_shapes = False


current_view: ContextVar[Viewing | None] = ContextVar("current_view", default=None)


@contextmanager
def viewing() -> Iterator[Viewing]:
    token = current_view.set(view := Viewing())
    try:
        yield view
    finally:
        current_view.reset(token)
