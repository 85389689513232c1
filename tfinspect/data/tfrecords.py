"""TFRecord files and the tf.Examples in them, read without TensorFlow."""

from __future__ import annotations

import gzip
import struct
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from tfinspect.base.errors import UsageError
from tfinspect.feeds.slot import UnfitError
from tfinspect.formats import wire
from tfinspect.formats.sstable import crc32c, masked
from tfinspect.tensors.arrays import Array

_HEADER = struct.Struct("<QI")  # a record's length, and the checksum of that
_BYTES, _FLOATS = 1, 2  # the fields of a Feature. The third has integers
_LONGEST = 1 << 31


def is_tfrecord(path: Path) -> bool:
    try:
        with _opened(path) as file:
            return _length(file.read(_HEADER.size)) is not None
    except (OSError, EOFError, zlib.error):
        return False


def records(path: Path) -> Iterator[bytes | None]:
    """Each record, or None for one that fails its checksum."""
    try:
        with _opened(path) as file:
            while header := file.read(_HEADER.size):
                if (length := _length(header)) is None or len(record := file.read(length + 4)) < length + 4:
                    raise EOFError
                yield record[:-4] if masked(crc32c(record[:-4])) == int.from_bytes(record[-4:], "little") else None
    except (OSError, EOFError, zlib.error):
        raise UsageError(f"{path} is a truncated or corrupt TFRecord file. Copy or write it again.") from None


def features(record: bytes) -> dict[str, list[bytes] | Array]:
    try:
        entries = (entry for outer in _parts(record, 1) for entry in _parts(outer, 1))
        return {
            b"".join(_parts(each, 1)).decode(errors="replace"): _values(b"".join(_parts(each, 2))) for each in entries
        }
    except (wire.WireError, ValueError):
        raise UnfitError("it is not a tf.Example. Write the records as such") from None


def _opened(path: Path) -> BufferedIOBase:
    with path.open("rb") as file:
        is_plain = _length(head := file.read(_HEADER.size)) is not None or head[:2] != b"\x1f\x8b"
    return path.open("rb") if is_plain else gzip.open(path)


def _length(header: bytes) -> int | None:
    length, checksum = _HEADER.unpack(header) if len(header) == _HEADER.size else (0, None)
    return length if checksum == masked(crc32c(header[:8])) and length < _LONGEST else None


def _parts(message: bytes, number: int) -> list[bytes]:
    """The payload of each occurrence of a field."""
    return [message[start:end] for each, _, _, start, end in wire.fields(message, 0, len(message)) if each == number]


def _values(feature: bytes) -> list[bytes] | Array:
    """A packed list and one that repeats its field have the same bytes, once their payloads are joined."""
    for kind, _, _, start, end in wire.fields(feature, 0, len(feature)):
        parts = _parts(feature[start:end], 1)
        if kind == _BYTES:
            return parts
        packed = b"".join(parts)
        if kind == _FLOATS:
            return np.frombuffer(packed, "<f4")
        numbers, _ = wire.varints(packed, sum(byte < 0x80 for byte in packed))
        return np.array([each % 2**64 for each in numbers], np.uint64).view(np.int64)
    return []
