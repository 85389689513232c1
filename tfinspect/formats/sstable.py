"""The sorted table in which a checkpoint keeps its keys. It is LevelDB's table format.

The file is a sequence of blocks, each followed by its compression type and a checksum. The footer points to the
directory, a block that points to all the others.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tfinspect.formats.wire import WireError, varint, varints
from tfinspect.tensors.arrays import Array

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER = 48
MOST_COMPRESSION = 32  # a ratio that Snappy cannot reach


def is_table(path: Path) -> bool:
    with open(path, "rb") as file:
        return _footer(file).endswith(_MAGIC)


def entries(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values, in order. Raises WireError at a block that is damaged, or whose checksum is wrong."""
    with open(path, "rb") as file:
        for _, handle in _directory(file):
            yield from _block(file, handle)


def find(path: Path, key: bytes) -> bytes | None:
    """The value under one key. Only its block is read. Raises WireError if that is damaged or its checksum is wrong."""
    with open(path, "rb") as file:
        for last_key, handle in _directory(file):
            if last_key >= key:
                return next((value for each, value in _block(file, handle) if each == key), None)
    return None


def crc32c(data: bytes | Array, before: int = 0) -> int:
    """The checksum of `data`, continued from that of what came `before` it."""
    import google_crc32c

    return int(google_crc32c.extend(before, data))


def masked(crc: int) -> int:
    """A checksum as TensorFlow's files store it."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _directory(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """For each block: an upper bound of its keys, and its handle, which is its offset and length."""
    footer = _footer(file)
    if not footer.endswith(_MAGIC):
        raise WireError
    return _block(file, footer[varints(footer, 2)[1] :])


def _footer(file: BinaryIO) -> bytes:
    file.seek(max(0, os.fstat(file.fileno()).st_size - _FOOTER))
    return file.read(_FOOTER)


def _block(file: BinaryIO, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset, length = varints(handle, 2)[0]
    if offset + length >= os.fstat(file.fileno()).st_size:
        raise WireError
    file.seek(offset)
    block, compression, checksum = file.read(length), file.read(1), int.from_bytes(file.read(4), "little")
    if masked(crc32c(compression, crc32c(block))) != checksum:
        raise WireError
    if compression != b"\0":
        block = _unsnappy(block)
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))  # restart points follow the entries
    key, at = b"", 0
    while at < end:
        shared, at = varint(block, at, end)
        fresh, at = varint(block, at, end)
        size, at = varint(block, at, end)
        key = key[:shared] + block[at : at + fresh]
        at += fresh + size
        yield key, block[at - size : at]


def _unsnappy(block: bytes) -> bytes:
    import cramjam

    try:
        if cramjam.snappy.decompress_raw_len(block) > MOST_COMPRESSION * len(block):
            raise WireError
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise WireError from None
