"""The report of `diff`."""

from collections.abc import Sequence

from tfinspect.api import Change
from tfinspect.render.report import Column, Listing
from tfinspect.text import count

_COLUMNS: list[Column[Change]] = [
    Column("kind", lambda change: change.kind, "dim"),
    Column("change", lambda change: change.change, "alarm"),
    Column("name", lambda change: change.name, kind="name"),
    Column("detail", lambda change: change.detail, kind="prose"),
]


class Changes(Listing[Change]):
    def __init__(self, changes: Sequence[Change]) -> None:
        super().__init__(
            changes,
            _COLUMNS,
            lambda change: {column.title: column.cell(change) for column in _COLUMNS},
            footer=count(len(changes), "difference") if changes else "No differences.",
            name=lambda change: change.name,
        )
        self.status = int(bool(changes))
