"""Putting a saved value together from its pieces. A plain variable has one piece, and a partitioned one several."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from tfinspect.backends.tensorflow.checkpoint.index import DamagedValueError, Entry
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.base.errors import MissingWeightsError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, printable
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import shape_text

Region: TypeAlias = tuple[range, ...]  # the indices that it covers in each dimension

_WHOLE = -1  # the length that stands for a whole dimension
_EXTENT = re.compile(r"-|([0-9]{1,18}),([0-9]{1,18})")

BAD_SIZE = "has a size that does not fit its dtype and shape"
BAD_PARTS = "has parts that are missing or do not fit together"


class Piece(NamedTuple):
    region: Region
    read_into: Callable[[Array], None]  # fills a contiguous array that has the region's shape
    stream: Callable[[], Iterator[Array]] | None = None  # gives it in flat parts, and then checks its checksum


class PieceSource(Protocol):
    """The files of one checkpoint format."""

    path: Path  # the one to blame when the pieces do not fit together

    def pieces(self, key: str, dtype: DType, shape: tuple[int, ...], wanted: Region) -> list[Piece]:
        """The pieces that overlap `wanted`. None of them claims more elements than its file can hold."""


def stream_value(source: PieceSource, key: str, entry: Entry, part: str) -> Iterator[Array]:
    """The same values as `read_value`, in bounded parts where the format allows."""
    dtype, wanted = entry.dtype, parse_part(part, entry.shape)
    pieces = source.pieces(key, dtype.base, entry.shape, wanted) if dtype and dtype.size and wanted else []
    if len(pieces) == 1 and pieces[0].region == wanted and pieces[0].stream:
        yield from pieces[0].stream()
    else:
        yield read_value(source, key, entry, part)


def read_value(source: PieceSource, key: str, entry: Entry, part: str) -> Array:
    """Nothing is allocated until the pieces are known to cover the result exactly."""
    dtype, wanted = entry.dtype, parse_part(part, entry.shape)
    if dtype is None or dtype.is_handle:
        raise MissingWeightsError(
            f"The checkpoint's entry {printable(key)} is of type {dtype or 'unknown'}, which holds no array. "
            "Only the ops that saved it can read it."
        )
    if wanted is None:
        raise MissingWeightsError(
            f"The checkpoint holds {printable(key)} as {shape_text(entry.shape)}, which has no part '{brief(part)}'. "
            f"Give the checkpoint that belongs to this graph with {spelled().option('checkpoint', 'PREFIX')}."
        )
    pieces = source.pieces(key, dtype.base, entry.shape, wanted)
    shared = [overlap(piece.region, wanted) for piece in pieces]
    has_overlap = any(size_of(overlap(a, b)) for a, b in combinations(shared, 2))
    if has_overlap or sum(map(size_of, shared)) != size_of(wanted):
        raise DamagedValueError(source.path, BAD_PARTS)
    try:
        result = np.empty(shape_of(wanted), dtype.numpy)
    except ValueError:  # more dimensions than NumPy has, or an absurd one beside a zero
        raise DamagedValueError(source.path, BAD_SIZE) from None
    for piece, region in zip(pieces, shared, strict=True):
        target = result[within(region, wanted)] if result.ndim else result
        if region == piece.region and target.flags.c_contiguous:
            piece.read_into(target)
        else:
            buffer = np.empty(shape_of(piece.region), dtype.numpy)
            piece.read_into(buffer)
            target[...] = buffer[within(region, piece.region)]
    return result


def whole(shape: tuple[int, ...]) -> Region:
    return tuple(map(range, shape))


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(map(len, region))


def size_of(region: Region) -> int:
    return math.prod(shape_of(region))


def overlap(a: Region, b: Region) -> Region:
    return tuple(range(max(x.start, y.start), min(x.stop, y.stop)) for x, y in zip(a, b, strict=True))


def within(inner: Region, outer: Region) -> tuple[slice, ...]:
    """The index that selects `inner` from an array that holds `outer`."""
    return tuple(slice(i.start - o.start, i.stop - o.start) for i, o in zip(inner, outer, strict=True))


def parse_part(part: str, shape: tuple[int, ...]) -> Region | None:
    """The region that a restore op's text selects, as in "10 4 0,5:-". None if it does not fit the shape."""
    if not part:
        return whole(shape)
    *sizes, selection = part.split(" ")
    matches = [_EXTENT.fullmatch(extent) for extent in selection.split(":")]
    if sizes != list(map(str, shape)) or None in matches:
        return None
    return _region([(int(m[1]), int(m[2])) if m[1] else (0, _WHOLE) for m in matches if m], shape)


def stored_region(stored: protos.TensorSliceProto, shape: tuple[int, ...]) -> Region | None:
    """The region of a slice that a checkpoint lists. None if it does not fit the shape."""
    return _region(_extents(stored), shape)


def slice_key(name: str, stored: protos.TensorSliceProto) -> bytes:
    """The table key under which a checkpoint keeps a slice. It is in TensorFlow's "ordered code"."""
    rank = len(stored.extent)
    counted_rank = bytes([1, rank]) if rank else b"\0"
    numbers = [_signed(number) for extent in _extents(stored) for number in extent]
    return b"".join([b"\0", name.encode().replace(b"\0", b"\0\xff"), b"\0\1", counted_rank, *numbers])


def _extents(stored: protos.TensorSliceProto) -> list[tuple[int, int]]:
    return [(extent.start, extent.length if extent.HasField("length") else _WHOLE) for extent in stored.extent]


def _region(extents: list[tuple[int, int]], shape: tuple[int, ...]) -> Region | None:
    if len(extents) != len(shape):
        return None
    region = tuple(
        range(size) if length == _WHOLE else range(start, start + length)
        for (start, length), size in zip(extents, shape, strict=True)
    )
    return region if all(0 <= r.start <= r.stop <= size for r, size in zip(region, shape, strict=True)) else None


def _signed(number: int) -> bytes:
    """Two's complement in n bytes, with the first n bits flipped, so that the bytes sort as the numbers do."""
    width = (~number if number < 0 else number).bit_length() // 7 + 1
    return ((number % (1 << 8 * width)) ^ (((1 << width) - 1) << 7 * width)).to_bytes(width, "big")
