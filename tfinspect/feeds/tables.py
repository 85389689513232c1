"""Tables as spreadsheets save them."""

import csv
import io
import re
from decimal import Decimal
from typing import NamedTuple

from tfinspect.base import notes
from tfinspect.base.text import brief, count
from tfinspect.feeds.slot import UnfitError

_SPACES = "\u00a0\u202f\u2009"
_FIGURES = re.compile(
    rf"([-+]?)(\d+(?:(?:[.,'’]|[ {_SPACES}](?=\d{{3}}\b))\d+)*[.,]?|[.,]\d+)([eE][-+]?\d{{1,5}})?", re.ASCII
)
_PLAIN = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d{1,3})?", re.ASCII)
_WORDS = re.compile(r"[-+]?(nan|inf|infinity)|true|false", re.IGNORECASE)
_MISSING = re.compile(r"n/?a|null|none|nil|#[A-Z/0]+[!?]|#N/A|#+|[-–—?.]+|[^A-Za-z]*\d[^A-Za-z]*", re.IGNORECASE)

_WITH_COMMA = re.compile(r"[-+]?\d+(\.\d{3})*(,\d+)?([eE][-+]?\d+)?", re.ASCII)

DELIMITER_HINT = re.compile(r'"?sep=(.)"?\s*')  # a first line that Excel understands
_COMMENT = re.compile(r'"?#(?![A-Z/0]+[!?]|N/A|#+\W*$|#+[,;\t])|```')
_PLAIN_FORMS = {0x2212: "-"} | {0xFF10 + digit: str(digit) for digit in range(10)}  # the minus sign, and wide digits
_PLAIN_FORMS |= {0xFF0D: "-", 0xFF0E: "."}  # the wide minus and point
_PLAIN_FORMS |= {0xDCA0: "\u00a0", 0xDC92: "’"}  # the marks between thousands, as Excel on Windows saves them


class Row(NamedTuple):
    """The cells of one row, with its line in the file, from 1."""

    line: int
    cells: list[str]


def lines_of(text: str) -> list[str]:
    return io.StringIO(text.rstrip("\x1a\0"), newline=None).readlines()


def split_rows(lines: list[str], delimiter: str) -> tuple[list[Row], str]:
    """The rows that hold anything, and the delimiter: the one given, unless the first line names another."""
    if lines and (hint := DELIMITER_HINT.fullmatch(lines[0])):
        delimiter, lines = hint[1], ["\n", *lines[1:]]
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    try:
        rows = [Row(reader.line_num, cells) for cells in reader if any(cell.strip() for cell in cells)]
    except (csv.Error, TypeError, ValueError) as error:
        raise UnfitError(f"line {reader.line_num}: {error}. Check its quotes") from None
    if not rows:
        raise UnfitError("the file is empty. Give it at least one row")
    return rows, delimiter


def numbers(
    text: str, source: str, columns: int | None, decimal: str | None, is_vector: bool = False
) -> list[list[Decimal | str]]:
    """The numeric block of a table, without its titles, header, empty margins and row numbers.

    `columns` is how many the model takes, if that is known. A vector may be written as one row or as one column.
    """
    lines = ["\n" if _COMMENT.match(line) else line for line in lines_of(text.translate(_PLAIN_FORMS))]
    heading, data, delimiter = _table(lines, delimiter_of(lines, columns))
    if delimiter == "," and (columns == 1 or is_vector) and _has_decimal_commas(lines, source, decimal):
        (heading, data, delimiter), decimal = _table(lines, ";"), ","
    used = [column for column in range(max(len(row.cells) for row in data)) if any(_cell(r, column) for r in data)]
    named = [column for column, cell in enumerate(heading[-1].cells) if cell] if heading else []
    span = list(range(used[0], used[-1] + 1))
    if len(named) > 1 and len(span) != columns:  # a named column that is empty throughout is a gap, not a margin
        span = list(range(min(used[0], named[0]), max(used[-1], named[-1]) + 1))
    if heading:
        last = brief(delimiter.join(heading[-1].cells))
        notes.note(f"{source}: took {count(len(heading), 'line')} as a heading, up to '{last}'.")
        if len(span) > 1 and len(span) != columns and not _cell(heading[-1], span[0]) and _counts_up(data, span[0]):
            notes.note(f"{source}: took the unnamed first column as row numbers.")
            span = span[1:]
    elif len(data) > 1 and data[0].cells == [str(n) for n in range(len(span))]:
        notes.note(f"{source}: line {data[0].line} was read as data. If it is a header of column numbers, delete it.")
    first = heading[-1].line + 1 if heading else data[0].line
    # pandas writes a missing value as `""` when there is one column.
    if len(span) == 1 and (data[-1].line - first >= len(data) or any(line.strip() == '""' for line in lines)):
        notes.note(f"{source}: skipped blank lines between its values. For a missing value, write nan.")
    mark = decimal or _decimal_mark(data, delimiter)
    return [[_value(row, column, mark, len(span)) for column in span] for row in data]


def _table(lines: list[str], delimiter: str) -> tuple[list[Row], list[Row], str]:
    """The heading, the data and the delimiter."""
    rows, delimiter = split_rows(lines, delimiter)
    return *_split_heading([Row(row.line, [_tidy(cell) for cell in row.cells]) for row in rows]), delimiter


def _has_decimal_commas(lines: list[str], source: str, decimal: str | None) -> bool:
    """Whether lines such as `1,2`, for an input of one column, are one number each. A guess gets a note."""
    if decimal == "." or DELIMITER_HINT.fullmatch(lines[0]):
        return False
    heading, data, _ = _table(lines, ",")
    written = {row.line: lines[row.line - 1].strip() for row in data}
    marked = {line: text for line, text in written.items() if "," in text}
    if not marked or not all(_WITH_COMMA.fullmatch(text) or _WORDS.fullmatch(text) for text in written.values()):
        return False
    if decimal:
        return True
    if len(data) == 1 or (heading and len(heading[-1].cells) == 2 and len(marked) == len(data)):
        return False  # one row, or two columns that a header names
    line, text = next(iter(marked.items()))
    option = notes.spelled().option("decimal", ",")
    if all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", each) for each in marked.values()):
        raise UnfitError(
            f"line {line}: {text} is ambiguous, as its comma may be decimal, may group thousands or may separate two "
            f"columns. Name a decimal comma with {option}, or else save one column without commas"
        )
    notes.note(
        f"{source}: took the comma as a decimal mark, since the input has one column: {text} on line {line} is "
        f"{text.replace('.', '').replace(',', '.')}. If it is two columns, keep one. {option} confirms this reading."
    )
    return True


def delimiter_of(lines: list[str], columns: int | None) -> str:
    """The first of tab, semicolon, bar and comma that occurs between numbers, or else white space."""
    bare = [re.sub(r'"[^"]*"', "0", line).strip(" \n") for line in lines[-200:]]
    words = re.compile(r"[A-DF-Za-df-z]{2}")
    numeric = [line for line in bare if re.search(r"\d", line) and not words.search(_WORDS.sub("", line))]
    sample = "\n".join(numeric or bare)
    for mark in "\t;|":
        if mark in sample:
            return mark
    has_spaced_decimals = re.search(r"(^|\s)[-+]?\d+,\d+ +[-+]?\d+(,\d+)?( |$)", sample)
    if has_spaced_decimals and columns != sample.split("\n")[-1].count(",") + 1:
        return " "
    if "," in sample:
        return ","
    return " " if numeric and columns != 1 and " " in sample else ","


def _tidy(cell: str) -> str:
    """A cell without the marks that keep a spreadsheet from reformatting it, and with `(5)` or `5-` as `-5`."""
    cell = cell.strip(f" \t\n\ufeff\u200b{_SPACES}")
    if cell[:1] in ("=", "'") and (wrapped := re.fullmatch(r"""="(.*)"|'(.*?)'?""", cell)):
        return wrapped[1] or wrapped[2] or ""
    if cell[-1:] in (")", "-") and (owed := re.fullmatch(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-", cell)):
        return f"-{owed[1] or owed[2]}"
    return cell


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _is_number(cell: str) -> bool:
    return bool(_FIGURES.fullmatch(cell) or _WORDS.fullmatch(cell))


def _split_heading(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """A leading row is a heading if it has no number, or has words and is narrower than the data."""
    width = max((sum(map(_is_number, row.cells)) for row in rows[-50:]), default=0)
    for number, row in enumerate(rows):
        filled = [cell for cell in row.cells if cell]
        words = [cell for cell in filled if not _is_number(cell)]
        pandas_header = row.cells[:1] == [""] and filled == [str(n) for n in range(len(filled))] and len(filled) < width
        if pandas_header and not number:
            continue
        is_wording = any(not _MISSING.fullmatch(word) for word in words)
        if not is_wording or (len(words) < len(filled) and len(filled) >= width):
            return rows[:number], rows[number:]
    raise UnfitError("it has no row of numbers. Give a table of numbers")


def _counts_up(rows: list[Row], column: int) -> bool:
    """Whether a column holds 0, 1, 2, … or 1, 2, 3, …, as row numbers do."""
    cells = [_cell(row, column) for row in rows]
    return any(cells == [str(first + n) for n in range(len(rows))] for first in (0, 1))


def _decimal_mark(rows: list[Row], delimiter: str) -> str:
    """The decimal mark that the cells prove, or else the one that goes with the delimiter."""
    usual, doubtful = "," if delimiter == ";" else ".", None
    for row in rows:
        for cell in row.cells:
            figures = match[2] if ("." in cell or "," in cell) and (match := _FIGURES.fullmatch(cell)) else ""
            marks = re.findall(r"[.,]", figures)
            if len(marks) > 1:
                return marks[-1] if marks[0] != marks[-1] else ".,".replace(marks[0], "")
            if marks and not re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
                return str(marks[0])
            if marks and marks[0] != usual:
                doubtful = doubtful or (row.line, cell)
    if doubtful:
        point, comma = (notes.spelled().option("decimal", mark) for mark in ".,")
        raise UnfitError(
            f"line {doubtful[0]}: {doubtful[1]} is ambiguous, as its mark may be decimal or may group thousands. "
            f"Name the decimal mark with {point} or {comma}"
        )
    return usual


def _value(row: Row, column: int, mark: str, width: int) -> Decimal | str:
    """A cell's number, or its word if it is one such as `nan` or `true`. `mark` is the decimal mark."""
    cell = _cell(row, column)
    if mark == "." and _PLAIN.fullmatch(cell):
        return Decimal(cell)
    where = f"line {row.line}, column {column + 1}"
    if not cell:
        short = f", as the row has {len(row.cells)} of {width} cells" if len(row.cells) < width else ""
        raise UnfitError(f"{where} is empty{short}. Fill it in, or write nan")
    if _WORDS.fullmatch(cell):
        return cell
    if match := _FIGURES.fullmatch(cell):
        whole, _, fraction = match[2].partition(mark)
        if re.fullmatch(r"\d*|[1-9]\d{0,2}(\D\d{2,3})*\D\d{3}", whole) and re.fullmatch(r"\d*", fraction):
            digits = re.sub(r"\D", "", whole) or "0"
            return Decimal(match[1] + digits + (f".{fraction}" if fraction else "") + (match[3] or ""))
        raise UnfitError(f"{where}: '{brief(cell)}' is not a number with the decimal mark '{mark}'. Use one mark")
    raise UnfitError(f"{where}: '{brief(cell)}' is not a number. Remove it, or save the table with plain numbers")
