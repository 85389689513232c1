"""The values of a V1 checkpoint, from before 2016. Each file is a table with a list of slices, then the slices."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from google.protobuf.message import DecodeError

from tfinspect.backends.tensorflow.checkpoint import values
from tfinspect.backends.tensorflow.checkpoint.index import BAD_CHECKSUM, DamagedValueError
from tfinspect.backends.tensorflow.checkpoint.values import BAD_PARTS, BAD_SIZE, Piece, Region
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import listed_values
from tfinspect.formats import sstable, wire
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType


class V1Files:
    def __init__(self, prefix: Path, shards: list[Path]) -> None:
        self.path = prefix
        self._slices: dict[str, list[tuple[Path, protos.TensorSliceProto]]] = {}
        for path in shards:
            for tensor in _message(path, b"").meta.tensor:
                self._slices.setdefault(tensor.name, []).extend((path, stored) for stored in tensor.slice)

    def pieces(self, key: str, dtype: DType, shape: tuple[int, ...], wanted: Region) -> list[Piece]:
        found = []
        for path, stored in self._slices.get(key, []):
            if (region := values.stored_region(stored, shape)) is None:
                raise DamagedValueError(path, BAD_PARTS)
            if values.size_of(region) > path.stat().st_size * sstable.MOST_COMPRESSION:
                raise DamagedValueError(path, BAD_SIZE)
            if values.size_of(values.overlap(region, wanted)):
                found.append(Piece(region, partial(_read_into, path, key, stored, dtype)))
        return found


def _read_into(path: Path, key: str, stored: protos.TensorSliceProto, dtype: DType, target: Array) -> None:
    tensor = _message(path, values.slice_key(key, stored)).data.data
    try:
        target[...] = listed_values(tensor, dtype, None).reshape(target.shape)
    except ValueError:
        raise DamagedValueError(path, BAD_SIZE) from None


def _message(path: Path, key: bytes) -> protos.SavedTensorSlices:
    try:
        if (data := sstable.find(path, key)) is None:
            raise DamagedValueError(path, BAD_PARTS)
        return protos.SavedTensorSlices.FromString(data)
    except (wire.WireError, DecodeError):
        raise DamagedValueError(path, f"is in a file that {BAD_CHECKSUM}") from None
