"""What a checkpoint holds, from its index alone. No value is read here."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from tfinspect.errors import RunError
from tfinspect.formats.checkpoint import sstable
from tfinspect.formats.definitions import protos
from tfinspect.tensors import dtypes

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
BAD_CHECKSUM = "does not match its checksum"


class CheckpointError(RunError):
    """A checkpoint is missing or damaged."""


class DamagedValueError(Exception):
    """A value cannot be read from the file `path`. `Checkpoint.read` turns this into a CheckpointError."""

    def __init__(self, path: Path, problem: str) -> None:
        self.path, self.problem = path, problem


class Entry(NamedTuple):
    """One saved tensor. For a partitioned variable, the shape is that of the whole."""

    dtype: dtypes.DType | None
    shape: tuple[int, ...]
    size: int | None = None  # in bytes, if the index says
    shard: int = 0
    offset: int = 0
    checksum: int = 0


class Index(NamedTuple):
    entries: dict[str, Entry]
    data_files: dict[int, tuple[Path, int]]  # by shard number: the file, and the length that it must have


def data_file(index: Path, shard: int, shards: int) -> Path:
    return index.with_name(f"{index.name.removesuffix('.index')}.data-{shard:05}-of-{shards:05}")


def read_index(path: Path) -> Index:
    """Read an .index file."""
    entries, shards = {}, 0
    ends: dict[int, int] = {}
    for key, value in sstable.entries(path):
        if not key:
            shards = protos.BundleHeaderProto.FromString(value).num_shards
            continue
        stored = protos.BundleEntryProto.FromString(value)
        if not stored.slices:
            ends[stored.shard_id] = max(stored.offset + stored.size, ends.get(stored.shard_id, 0))
        if key[0]:  # the parts of a partitioned variable have keys that start with a zero
            size = None if stored.slices else stored.size
            place = (stored.shard_id, stored.offset)
            entry = Entry(dtypes.from_number(stored.dtype), dims(stored.shape), size, *place, stored.crc32c)
            entries[key.decode(errors="replace")] = entry
    return Index(entries, {shard: (data_file(path, shard, shards), ends[shard]) for shard in sorted(ends)})


def read_v1_entries(path: Path) -> dict[str, Entry]:
    """Read the list at the start of one file of a V1 checkpoint."""
    meta = protos.SavedTensorSlices.FromString(next(sstable.entries(path))[1]).meta
    return {tensor.name: Entry(dtypes.from_number(tensor.type), dims(tensor.shape)) for tensor in meta.tensor}


def dims(shape: protos.TensorShapeProto) -> tuple[int, ...]:
    return tuple(dim.size for dim in shape.dim)
