"""The values of a V2 checkpoint, which TensorFlow calls a bundle: an .index file points into .data files."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from pathlib import Path
from typing import Literal

import numpy as np
from google.protobuf.message import DecodeError

from tfinspect.backends.tensorflow.checkpoint import values
from tfinspect.backends.tensorflow.checkpoint.index import BAD_CHECKSUM, DamagedValueError, data_file
from tfinspect.backends.tensorflow.checkpoint.values import BAD_PARTS, BAD_SIZE, Piece, Region
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.formats import sstable, wire
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.stats import PIECE

_CHECKSUM_BYTES = 4
_LONGEST_VARINT = 10


class Bundle:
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
            raise DamagedValueError(self.path, BAD_SIZE)
        if not entry.slices:
            return [self._piece(entry, dtype, values.whole(shape))]
        found = []
        for stored in entry.slices:
            if (region := values.stored_region(stored, shape)) is None:
                raise DamagedValueError(self.path, BAD_PARTS)
            if values.size_of(values.overlap(region, wanted)):
                found.append(self._piece(self._entry(values.slice_key(key, stored)), dtype, region))
        return found

    def _entry(self, key: bytes) -> protos.BundleEntryProto:
        if key not in self._table:
            raise DamagedValueError(self.path, BAD_PARTS)
        return protos.BundleEntryProto.FromString(self._table[key])

    def _piece(self, entry: protos.BundleEntryProto, dtype: DType, region: Region) -> Piece:
        path, total = data_file(self.path, entry.shard_id, self._shards), values.size_of(region)
        fits = entry.size >= total + _CHECKSUM_BYTES if dtype.kind == "S" else entry.size == total * dtype.size
        if not fits or not 0 <= entry.offset <= path.stat().st_size - entry.size:
            raise DamagedValueError(self.path, BAD_SIZE)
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
