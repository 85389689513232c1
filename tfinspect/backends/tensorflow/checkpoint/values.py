"""Reading a value from a V2 or V1 checkpoint. A plain variable has one piece, and a partitioned one several."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from io import BufferedReader
from itertools import combinations
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from tfinspect.backends.tensorflow.checkpoint.index import BAD_CHECKSUM, DamagedValueError, Entry, data_file
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import listed_values
from tfinspect.base.errors import MissingWeightsError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief
from tfinspect.formats import sstable, wire
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.stats import PIECE

Region: TypeAlias = tuple[range, ...]  # the indices that it covers in each dimension

_WHOLE = -1  # the length that stands for a whole dimension
_EXTENT = re.compile(r"-|([0-9]{1,18}),([0-9]{1,18})")
_CHECKSUM_BYTES = 4
_LONGEST_VARINT = 10

_BAD_SIZE = "has a size that does not fit its dtype and shape"
_BAD_PARTS = "has parts that are missing or do not fit together"


class Piece(NamedTuple):
    region: Region
    read_into: Callable[[Array], None]  # fills a contiguous array that has the region's shape
    stream: Callable[[], Iterator[Array]] | None = None  # gives it in flat parts, and then checks its checksum


class PieceSource(Protocol):
    """The files of one checkpoint format."""

    path: Path  # the file to name in the error when the pieces do not fit together

    def pieces(self, key: str, dtype: DType, shape: tuple[int, ...], wanted: Region) -> list[Piece]:
        """The pieces that overlap `wanted`. None of them claims more elements than its file can hold."""


def stream_value(source: PieceSource, key: str, entry: Entry, part: str) -> Iterator[Array]:
    """The same values as `read_value`, in bounded parts where the format allows."""
    dtype, wanted = entry.dtype, _parse_part(part, entry.shape)
    pieces = source.pieces(key, dtype.base, entry.shape, wanted) if dtype and dtype.size and wanted else []
    if len(pieces) == 1 and pieces[0].region == wanted and pieces[0].stream:
        yield from pieces[0].stream()
    else:
        yield read_value(source, key, entry, part)


def read_value(source: PieceSource, key: str, entry: Entry, part: str) -> Array:
    """Nothing is allocated until the pieces are known to cover the result exactly."""
    dtype, wanted = entry.dtype, _parse_part(part, entry.shape)
    if dtype is None or dtype.is_handle:
        raise MissingWeightsError(
            f"The checkpoint's entry {key} is of type {dtype or 'unknown'}, which holds no array. "
            "Only the ops that saved it can read it."
        )
    if wanted is None:
        raise MissingWeightsError(
            f"The checkpoint holds {key} as {shape_text(entry.shape)}, which has no part '{brief(part)}'. "
            f"Give the checkpoint that belongs to this graph with {spelled().option('checkpoint', 'PREFIX')}."
        )
    pieces = source.pieces(key, dtype.base, entry.shape, wanted)
    shared = [_overlap(piece.region, wanted) for piece in pieces]
    has_overlap = any(_size_of(_overlap(a, b)) for a, b in combinations(shared, 2))
    if has_overlap or sum(map(_size_of, shared)) != _size_of(wanted):
        raise DamagedValueError(source.path, _BAD_PARTS)
    try:
        result = np.empty(_shape_of(wanted), dtype.numpy)
    except ValueError:  # more dimensions than NumPy has, or an absurd one beside a zero
        raise DamagedValueError(source.path, _BAD_SIZE) from None
    for piece, region in zip(pieces, shared, strict=True):
        target = result[_within(region, wanted)] if result.ndim else result
        if region == piece.region and target.flags.c_contiguous:
            piece.read_into(target)
        else:
            buffer = np.empty(_shape_of(piece.region), dtype.numpy)
            piece.read_into(buffer)
            target[...] = buffer[_within(region, piece.region)]
    return result


class Bundle:
    """A V2 checkpoint, which TensorFlow calls a bundle: an .index file points into .data files."""

    def __init__(self, index: Path) -> None:
        self.path = index
        try:
            self._table = dict(sstable.entries(index))
            header = protos.BundleHeaderProto.FromString(self._table.get(b"", b""))
        except (wire.WireError, DecodeError):
            raise DamagedValueError(index, f"is in an index that {BAD_CHECKSUM}") from None
        self._shards = header.num_shards
        self._byte_order: Literal["big", "little"] = "big" if header.endianness == header.BIG else "little"

    def pieces(self, key: str, dtype: DType, shape: tuple[int, ...], wanted: Region) -> list[Piece]:
        entry = self._entry(key.encode())
        if min(shape, default=0) < 0:
            raise DamagedValueError(self.path, _BAD_SIZE)
        if not entry.slices:
            return [self._piece(entry, dtype, _whole(shape))]
        found = []
        for stored in entry.slices:
            if (region := _stored_region(stored, shape)) is None:
                raise DamagedValueError(self.path, _BAD_PARTS)
            if _size_of(_overlap(region, wanted)):
                found.append(self._piece(self._entry(_slice_key(key, stored)), dtype, region))
        return found

    def _entry(self, key: bytes) -> protos.BundleEntryProto:
        if key not in self._table:
            raise DamagedValueError(self.path, _BAD_PARTS)
        return protos.BundleEntryProto.FromString(self._table[key])

    def _piece(self, entry: protos.BundleEntryProto, dtype: DType, region: Region) -> Piece:
        path, total = data_file(self.path, entry.shard_id, self._shards), _size_of(region)
        fits = entry.size >= total + _CHECKSUM_BYTES if dtype.kind == "S" else entry.size == total * dtype.size
        if not fits or not 0 <= entry.offset <= path.stat().st_size - entry.size:
            raise DamagedValueError(self.path, _BAD_SIZE)
        stream = None if dtype.kind == "S" or dtype.is_handle else partial(self._stream, path, entry, dtype)
        return Piece(region, partial(self._read_into, path, entry), stream)

    def _stream(self, path: Path, entry: protos.BundleEntryProto, dtype: DType) -> Iterator[Array]:
        total, crc = entry.size // dtype.size, 0
        with open(path, "rb") as file:
            file.seek(entry.offset)
            for start in range(0, total, PIECE):
                part = np.empty(min(PIECE, total - start), dtype.numpy)
                if (so_far := self._read_numbers(file, part, crc)) is None:
                    raise DamagedValueError(path, BAD_CHECKSUM)
                crc = so_far
                yield part
        if sstable.masked(crc) != entry.crc32c:
            raise DamagedValueError(path, BAD_CHECKSUM)

    def _read_into(self, path: Path, entry: protos.BundleEntryProto, target: Array) -> None:
        flat = target.reshape(-1)
        with open(path, "rb") as file:
            file.seek(entry.offset)
            crc = self._read_strings(file, entry.size, flat) if flat.dtype == object else self._read_numbers(file, flat)
        if crc is None or sstable.masked(crc) != entry.crc32c:
            raise DamagedValueError(path, BAD_CHECKSUM)

    def _read_numbers(self, file: BufferedReader, flat: Array, before: int = 0) -> int | None:
        """Fill `flat`. Returns the checksum, continued from `before`, or None if the file ends early."""
        raw = flat.view(np.uint8)
        if file.readinto(raw.data) != len(raw):
            return None
        crc = sstable.crc32c(raw, before)
        if self._byte_order != sys.byteorder:
            flat.byteswap(inplace=True)
        return crc

    def _read_strings(self, file: BufferedReader, size: int, flat: Array) -> int | None:
        """Fill `flat`. Returns the checksum of what was read, or None if the lengths do not add up to `size`.

        The file has each length as a varint, a checksum of the lengths, and then the strings.
        """
        start = file.tell()
        head = file.read(min(size, len(flat) * _LONGEST_VARINT + _CHECKSUM_BYTES))
        try:
            lengths, at = wire.varints(head, len(flat))
        except wire.WireError:
            return None
        if at + _CHECKSUM_BYTES + sum(lengths) != size:
            return None
        fixed_width = b"".join([length.to_bytes(8 if length >> 32 else 4, self._byte_order) for length in lengths])
        crc = sstable.crc32c(fixed_width + head[at : at + _CHECKSUM_BYTES])
        file.seek(start + at + _CHECKSUM_BYTES)
        for position, length in enumerate(lengths):
            flat[position] = text = file.read(length)
            crc = sstable.crc32c(text, crc)
        return crc


class V1Files:
    """A checkpoint from before 2016. Each file is a table with a list of slices, then the slices."""

    def __init__(self, prefix: Path, shards: list[Path]) -> None:
        self.path = prefix
        self._slices: dict[str, list[tuple[Path, protos.TensorSliceProto]]] = {}
        for path in shards:
            for tensor in _message(path, b"").meta.tensor:
                self._slices.setdefault(tensor.name, []).extend((path, stored) for stored in tensor.slice)

    def pieces(self, key: str, dtype: DType, shape: tuple[int, ...], wanted: Region) -> list[Piece]:
        found = []
        for path, stored in self._slices.get(key, []):
            if (region := _stored_region(stored, shape)) is None:
                raise DamagedValueError(path, _BAD_PARTS)
            if _size_of(region) > path.stat().st_size * sstable.MOST_COMPRESSION:
                raise DamagedValueError(path, _BAD_SIZE)
            if _size_of(_overlap(region, wanted)):
                found.append(Piece(region, partial(_read_into, path, key, stored, dtype)))
        return found


def _read_into(path: Path, key: str, stored: protos.TensorSliceProto, dtype: DType, target: Array) -> None:
    tensor = _message(path, _slice_key(key, stored)).data.data
    try:
        target[...] = listed_values(tensor, dtype, None).reshape(target.shape)
    except ValueError:
        raise DamagedValueError(path, _BAD_SIZE) from None


def _message(path: Path, key: bytes) -> protos.SavedTensorSlices:
    try:
        if (data := sstable.find(path, key)) is None:
            raise DamagedValueError(path, _BAD_PARTS)
        return protos.SavedTensorSlices.FromString(data)
    except (wire.WireError, DecodeError):
        raise DamagedValueError(path, f"is in a file that {BAD_CHECKSUM}") from None


def _whole(shape: tuple[int, ...]) -> Region:
    return tuple(map(range, shape))


def _shape_of(region: Region) -> tuple[int, ...]:
    return tuple(map(len, region))


def _size_of(region: Region) -> int:
    return math.prod(_shape_of(region))


def _overlap(a: Region, b: Region) -> Region:
    return tuple(range(max(x.start, y.start), min(x.stop, y.stop)) for x, y in zip(a, b, strict=True))


def _within(inner: Region, outer: Region) -> tuple[slice, ...]:
    """The index that selects `inner` from an array that holds `outer`."""
    return tuple(slice(i.start - o.start, i.stop - o.start) for i, o in zip(inner, outer, strict=True))


def _parse_part(part: str, shape: tuple[int, ...]) -> Region | None:
    """The region that a restore op's text selects, as in "10 4 0,5:-". None if it does not fit the shape."""
    if not part:
        return _whole(shape)
    *sizes, selection = part.split(" ")
    matches = [_EXTENT.fullmatch(extent) for extent in selection.split(":")]
    if sizes != list(map(str, shape)) or None in matches:
        return None
    return _region([(int(m[1]), int(m[2])) if m[1] else (0, _WHOLE) for m in matches if m], shape)


def _stored_region(stored: protos.TensorSliceProto, shape: tuple[int, ...]) -> Region | None:
    """The region of a slice that a checkpoint lists. None if it does not fit the shape."""
    return _region(_extents(stored), shape)


def _slice_key(name: str, stored: protos.TensorSliceProto) -> bytes:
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
