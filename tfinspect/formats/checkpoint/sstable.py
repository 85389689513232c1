"""The sorted table in which a checkpoint keeps its index. It is LevelDB's table format."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tfinspect.formats.protobuf.wire import WireError, varint

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER = 48


def is_table(path: Path) -> bool:
    with open(path, "rb") as file:
        return _footer(file).endswith(_MAGIC)


def entries(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """The keys and values, in order. Raises WireError if the file is damaged."""
    with open(path, "rb") as file:
        footer = _footer(file)
        if not footer.endswith(_MAGIC):
            raise WireError
        after_first_handle = varint(footer, varint(footer, 0, len(footer))[1], len(footer))[1]
        for _, handle in _block(file, footer[after_first_handle:]):
            yield from _block(file, handle)


def _footer(file: BinaryIO) -> bytes:
    file.seek(max(0, os.fstat(file.fileno()).st_size - _FOOTER))
    return file.read(_FOOTER)


def _block(file: BinaryIO, handle: bytes) -> Iterator[tuple[bytes, bytes]]:
    offset, at = varint(handle, 0, len(handle))
    length = varint(handle, at, len(handle))[0]
    if offset + length >= os.fstat(file.fileno()).st_size:
        raise WireError
    file.seek(offset)
    block = file.read(length)
    if file.read(1) != b"\0":  # the compression type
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
        if cramjam.snappy.decompress_raw_len(block) > 32 * len(block):  # more than Snappy can achieve
            raise WireError
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise WireError from None
