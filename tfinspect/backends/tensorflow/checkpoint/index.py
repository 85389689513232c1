"""What a checkpoint holds, from its index alone. No value is read here."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.formats import sstable, wire
from tfinspect.tensors import dtypes

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
BAD_CHECKSUM = "does not match its checksum"


class ObjectKeys(NamedTuple):
    by_name: dict[str, str]  # by the name that the variable had in its graph
    by_object: dict[int, str]  # by the number of its object, which is the same in the SavedModel


class DamagedValueError(Exception):
    """A value cannot be read from the file `path`. `Checkpoint.read` turns this into a MissingWeightsError."""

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


def read_object_keys(path: Path, entry: Entry) -> ObjectKeys:
    """Read the TrackableObjectGraph in a data file. If the file is missing or cut short, there are no keys.

    `Bundle` could read it too, but it imports NumPy, which a listing does without.
    """
    keys, size = ObjectKeys({}, {}), entry.size or 0
    if not path.is_file() or not 0 <= entry.offset <= path.stat().st_size - size:
        return keys
    with open(path, "rb") as file:
        file.seek(entry.offset)
        text = _checked_string(file.read(max(size, 0)), entry.checksum)
    if text is None:
        raise DamagedValueError(path, BAD_CHECKSUM)
    try:
        objects = protos.TrackableObjectGraph.FromString(text).nodes
    except DecodeError:
        return keys
    for number, node in enumerate(objects):
        for attribute in node.attributes:
            keys.by_name[attribute.full_name] = attribute.checkpoint_key
            if attribute.name == "VARIABLE_VALUE":
                keys.by_object[number] = attribute.checkpoint_key
    return keys


def _checked_string(data: bytes, checksum: int) -> bytes | None:
    """A string is stored after its length and a checksum of that. None if the checksum of the whole is wrong."""
    try:
        length, at = wire.varint(data, 0, len(data))
    except wire.WireError:
        return None
    if at + 4 + length != len(data) or length >> 32:
        return None
    counted = length.to_bytes(4, "little")  # the checksum takes it in the byte order of the machine that saved it
    found = (sstable.masked(sstable.crc32c(each + data[at:])) for each in (counted, counted[::-1]))
    return data[at + 4 :] if checksum in found else None
