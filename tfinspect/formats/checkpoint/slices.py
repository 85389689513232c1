"""Rectangular parts of a saved tensor: how they are written down, and how they overlap."""

from __future__ import annotations

import math
import re
from typing import TypeAlias

from tfinspect.formats.definitions import protos

Region: TypeAlias = tuple[range, ...]  # the indices that it covers in each dimension

_WHOLE = -1  # the length that stands for a whole dimension
_EXTENT = re.compile(r"-|([0-9]{1,18}),([0-9]{1,18})")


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
