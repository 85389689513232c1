"""The bytes of a model file: mapped and not copied, and decompressed if it is gzipped."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tfinspect import files, limits, notes
from tfinspect.errors import LimitError, ReadError
from tfinspect.formats import detect
from tfinspect.formats.protobuf import wire

_DENSE = 30  # a compression ratio that weights never reach
_READ_AHEAD = 1 << 17  # the most that gzip buffers


def content_of(path: Path) -> tuple[wire.Data, bool]:
    """The content of a file or a pipe, and whether it was gzipped."""
    try:
        with open(path, "rb") as file:
            data = _mapped(file) if path.is_file() else file.read(limits.DECOMPRESSED_BYTES)
    except OSError as error:
        raise ReadError(f"Cannot read {path}: {files.reason(error)}. Check the path and its permissions.") from None
    return (_gunzip(data, path), True) if data[:2] == b"\x1f\x8b" else (data, False)


def _mapped(file: BinaryIO) -> wire.Data:
    try:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # an empty file, or a file system that cannot map
        file.seek(0)
        return file.read()


def _gunzip(data: wire.Data, path: Path) -> wire.Data:
    """Decompress to a temporary file, so that memory stays small whatever the size."""
    import tempfile
    import zlib

    try:
        with notes.progress("Decompressing"), tempfile.TemporaryFile() as target:
            for _, ratio in _inflated(data, path):  # measure a suspiciously dense file before filling a disk with it
                if ratio < _DENSE:
                    break
            target.writelines(block for block, _ in _inflated(data, path))
            target.flush()
            return _mapped(target)
    except EOFError:
        raise ReadError(f"{path} is truncated: its gzip stream stops at byte {len(data):,}. Fetch it again.") from None
    except (OSError, zlib.error) as error:
        raise ReadError(f"Cannot decompress {path}: {files.reason(error)}. Fetch it again.") from None


def _inflated(data: wire.Data, path: Path) -> Iterator[tuple[bytes, float]]:
    """The decompressed blocks, each with the compression ratio so far."""
    import gzip
    import io

    stream = io.BytesIO(data) if isinstance(data, bytes) else data
    stream.seek(0)
    with gzip.open(stream) as source:
        while block := source.read(1 << 20):
            if source.tell() == len(block):
                detect.refuse_foreign(block[: detect.HEAD], path)
            if source.tell() > limits.DECOMPRESSED_BYTES:
                raise LimitError(
                    f"{path} decompresses to more than {limits.DECOMPRESSED_BYTES >> 30} GiB, the limit "
                    "and the most that a graph file can hold. Check that it is the right file."
                )
            yield block, source.tell() / max(stream.tell() - _READ_AHEAD, 1)
