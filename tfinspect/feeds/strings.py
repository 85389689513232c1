"""A text file for a string input: whole, by lines or by cells, as the input's shape asks."""

import re
from contextlib import suppress

from tfinspect.base import notes
from tfinspect.base.text import brief, count
from tfinspect.feeds import tables
from tfinspect.feeds.slot import UnfitError
from tfinspect.tensors.shapes import Shape

_RECORD = re.compile(r'^(?:"((?:[^"]|"")*)"|(.*))$', re.MULTILINE)  # one quoted cell, or else a line as it stands


def read(text: str, suffix: str, path: str, shape: Shape) -> object:
    """One string, a list of them, or rows of them."""
    lines = re.split(r"\r\n|\r|\n", text.rstrip("\r\n"))
    if shape == ():
        if not text.strip():
            notes.note(f"{path} is empty, so the string is blank.")
        return text if len(lines) > 1 else lines[0]
    if not text.strip():
        raise UnfitError("the file is empty. Give it at least one line")
    if suffix == ".txt":
        if blank := sum(not line.strip() for line in lines):
            notes.note(f"{path}: each line is a string, {count(blank, 'blank line')} included.")
        if len(lines) > 1 and lines[0] == "0":
            notes.note(f"{path}: line 1 was read as data. If it is a header of column numbers, delete it.")
        return [[line] for line in lines] if shape and len(shape) == 2 else lines
    columns = None if shape is None or len(shape) > 2 else 1 if len(shape) == 1 else shape[-1]
    rows = _cells(text, suffix, columns)
    whole = " Each is a whole line, with its delimiters." if rows and columns == 1 else ""  # the model may parse them
    if rows is None or columns == 1:
        rows = [[cell] for cell in _one_column(lines, path)]
    elif columns and not any(any(row[columns:]) for row in rows):
        rows = [row[:columns] for row in rows]  # a delimiter ends each line
    first = brief(" ".join(rows[0]), 40)
    total = count(len(rows), "row")
    notes.note(f"{path}: read {total} of strings.{whole} The first, '{first}', is data, not a header.")
    return rows


def _cells(text: str, suffix: str, columns: int | None) -> list[list[str]] | None:
    """The cells, split at the first delimiter that gives every row the same number, above one. None for one column.

    Text holds commas and semicolons of its own, so a delimiter on some lines proves nothing.
    """
    uneven = None
    for delimiter in "\t,;|" if suffix == ".tsv" else ",\t;|":
        with suppress(UnfitError):
            rows = tables.split_rows(tables.lines_of(text), delimiter)[0]
            width = len(rows[0].cells)
            odd = next((row for row in rows if len(row.cells) != width), None)
            if width > 1 and odd is None and columns in (None, 1, width):
                return [row.cells for row in rows]
            may_be_one = columns == 1 or (columns is None and any(len(row.cells) == 1 for row in rows))
            if width > 1 and not may_be_one:
                uneven = uneven or (rows, odd)
    if uneven is None:
        return None
    rows, odd = uneven
    if odd:
        has = f"line {odd.line} has {count(len(odd.cells), 'cell')}, but line {rows[0].line} has {len(rows[0].cells)}"
        raise UnfitError(f"{has}. Put quotes around a cell that holds the delimiter")
    return [row.cells for row in rows]


def _one_column(lines: list[str], path: str) -> list[str]:
    text = "\n".join(lines[1:] if tables.DELIMITER_HINT.fullmatch(lines[0]) else lines).rstrip("\x1a\0")
    found = [(record[1], record[2]) for record in _RECORD.finditer(text)]
    cells = [bare or quoted.replace('""', '"') for quoted, bare in found if quoted is not None or bare.strip()]
    if not cells:
        raise UnfitError("the file is empty. Give it at least one line")
    if len(cells) < len(found):
        notes.note(f'{path}: skipped blank lines between its values. For an empty string, write "".')
    return cells
