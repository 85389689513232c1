"""What a command returns, and the forms that it can take."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic

from tfinspect.render.screen import Column, Item, Line, Screen, cell_text


class Report:
    """A result. It is printed in exactly one of its forms."""

    status = 0
    preferred: str | None = None  # the format to use when none is asked for, terminal or not

    def document(self) -> object:
        """The value to print as JSON."""
        raise NotImplementedError

    def rows(self) -> Iterable[Sequence[str]]:
        """The records to print as TSV, not yet escaped."""
        raise NotImplementedError

    def lines(self, screen: Screen) -> Iterable[Line]:
        raise NotImplementedError

    def names(self) -> Iterable[str]:
        return (row[0] for row in self.rows())

    def text(self, format: str) -> str:
        """A format that only this command has."""
        raise NotImplementedError


class Listing(Report, Generic[Item]):
    """One row for each item."""

    def __init__(
        self,
        items: Sequence[Item],
        columns: Sequence[Column[Item]],
        record: Callable[[Item], object],
        *,
        footer: str = "",
        indent: Callable[[Item], str] | None = None,
        name: Callable[[Item], str] | None = None,
    ) -> None:
        """`indent` gives the branches that make a table a tree. `name` is what -1 prints, if not the first column."""
        self.items, self.columns, self.record, self.footer = items, columns, record, footer
        self._indent, self._name = indent, name or columns[0].cell

    def document(self) -> object:
        return list(map(self.record, self.items))

    def rows(self) -> Iterable[Sequence[str]]:
        cells = (map(column.cell, self.items) for column in self.columns if column.only != "table")
        return zip(*([c if c.__class__ is str else cell_text(c) for c in each] for each in cells), strict=True)

    def names(self) -> Iterable[str]:
        return (cell_text(self._name(item)) for item in self.items)

    def lines(self, screen: Screen) -> Iterable[Line]:
        from tfinspect.render.table import table

        yield from table(self.items, [column for column in self.columns if column.only != "tsv"], screen, self._indent)
        if self.footer:
            yield from screen.wrapped(self.footer, "dim")
