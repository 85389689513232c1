"""The metadata that TFLite Support adds to a file: what each port means, and the files packed after the model."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfinspect.backends.tflite.flatbuffer import Buffer, CorruptError, PastEndError, Table
from tfinspect.base import files, notes
from tfinspect.graph.ports import Metadata

_NORMALISATION, _AXIS_LABELS = 1, 2  # among the kinds of a process unit, and of an associated file
_LONGEST_LABELS = 16 << 20  # bytes


def of_ports(content: bytes, path: Path) -> tuple[list[Metadata], list[Metadata]]:
    """Of the first subgraph's inputs and of its outputs, in their order. Damaged metadata gets a note, and is empty."""
    with _reading(path):
        buffer = Buffer(content)
        for subgraph in Table(buffer, buffer.follow(0)).tables(3)[:1]:
            return [_port(each, path) for each in subgraph.tables(2)], [
                _port(each, path) for each in subgraph.tables(3)
            ]
    return [], []


def packed_files(path: Path) -> list[str]:
    with _reading(path):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return archive.namelist()
    return []


def _port(table: Table, path: Path) -> Metadata:
    units = [unit.table(1) for unit in table.tables(4) if unit.number(0, "B") == _NORMALISATION]
    mean, std = (units[0].numbers(0, "f"), units[0].numbers(1, "f")) if units and units[0] else ((), ())
    if 0 in std:
        raise CorruptError("a standard deviation is 0")
    lists = [each.text(0) for each in table.tables(6) if each.number(2, "b") == _AXIS_LABELS]
    return Metadata(table.text(0), table.text(1), mean, std, _labels(lists[0], path) if lists else ())


def _labels(name: str, path: Path) -> list[str]:
    """A blank line counts here, as the libraries that read metadata take it for a class without a name."""
    with _reading(path), zipfile.ZipFile(path) as archive, archive.open(name) as file:
        text = files.as_utf8(file.read(_LONGEST_LABELS))[:].decode(errors="replace")
        return [line.strip() for line in text.rstrip().splitlines()]
    return []


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        CorruptError,
        PastEndError,
        zipfile.BadZipFile,
        zlib.error,
        KeyError,
        ValueError,
        RuntimeError,
        OSError,
        EOFError,
    ):
        notes.note(f"The metadata in {path.name} is damaged, so its normalisation or labels are not used.")
