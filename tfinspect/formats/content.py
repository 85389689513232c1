"""The bytes of a model file: mapped and not copied, and decompressed if it is gzipped."""

import io
import mmap
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from tfinspect.base import files, limits, notes
from tfinspect.base.errors import LimitError, ReadError
from tfinspect.formats import detect, wire

_DENSE = 30  # a compression ratio that weights never reach
_READ_AHEAD = 1 << 19  # the most that gzip buffers


def content_of(path: Path) -> tuple[wire.Data, bool]:
    """The content of a file or a pipe, and whether it was gzipped."""
    try:
        with open(path, "rb") as file:
            data = _mapped(file) if path.is_file() else file.read(limits.DECOMPRESSED_BYTES)
            if data[:2] != b"\x1f\x8b":
                return data, False
            return _gunzip(io.BytesIO(data) if isinstance(data, bytes) else file, len(data), path), True
    except OSError as error:
        raise ReadError(f"Cannot read {path}: {files.reason(error)}. Check the path and its permissions.") from None


def _mapped(file: BinaryIO) -> wire.Data:
    if sys.platform != "win32":  # there, a mapped file cannot be renamed, as a verified draft must be
        with suppress(OSError, ValueError):  # an empty file, or a file system that cannot map
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    file.seek(0)
    return file.read()


def _gunzip(stream: BinaryIO, size: int, path: Path) -> wire.Data:
    """Decompress to a temporary file, so that memory stays small whatever the size."""
    from zlib_ng import zlib_ng

    try:
        with notes.progress("Decompressing"), tempfile.TemporaryFile() as target:
            for _, ratio in _inflated(stream, path):  # measure a suspiciously dense file before filling a disk with it
                if ratio < _DENSE:
                    break
            target.writelines(block for block, _ in _inflated(stream, path))
            target.flush()
            return _mapped(target)
    except EOFError:
        raise ReadError(f"{path} is truncated: its gzip stream stops at byte {size:,}. Fetch it again.") from None
    except (OSError, zlib_ng.error) as error:
        raise ReadError(f"Cannot decompress {path}: {files.reason(error)}. Fetch it again.") from None


def _inflated(stream: BinaryIO, path: Path) -> Iterator[tuple[bytes, float]]:
    """The decompressed blocks, each with the compression ratio so far."""
    from zlib_ng import gzip_ng  # several times as fast as gzip, so a file past the limit is refused at once

    stream.seek(0)
    most, what = limits.DECOMPRESSED_BYTES, "a graph file"
    with gzip_ng.open(stream) as source:
        while block := source.read(1 << 18):
            if source.tell() == len(block):
                detect.refuse_foreign(block[: detect.HEAD], path)
                if files.is_text(block[: detect.HEAD]) and most > limits.TEXT_BYTES:
                    most, what = limits.TEXT_BYTES, "a graph in text"
            if source.tell() > most:
                raise LimitError(
                    f"{path} decompresses to more than {most >> 30} GiB, the limit for {what}. "
                    "Check that it is the right file."
                )
            yield block, source.tell() / max(stream.tell() - _READ_AHEAD, 1)
