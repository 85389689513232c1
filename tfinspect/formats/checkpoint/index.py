"""What a checkpoint holds, from its index alone."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from tfinspect import files
from tfinspect.errors import RunError
from tfinspect.formats import detect, locate
from tfinspect.formats.checkpoint import sstable
from tfinspect.formats.definitions import protos
from tfinspect.formats.protobuf import wire
from tfinspect.tensors import dtypes

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


class CheckpointError(RunError):
    """A checkpoint is missing or damaged."""


class Entry(NamedTuple):
    dtype: dtypes.DType | None
    shape: tuple[int, ...]
    size: int | None = None  # in bytes, if the index says
    shard: int = 0
    offset: int = 0


class Checkpoint:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self._absolute = prefix.absolute()
        self._shard_ends: dict[int, int] = {}
        self._shards = 0

    @property
    def exists(self) -> bool:
        return locate.suffixed(self._absolute, ".index").exists() or bool(locate.v1_shards(self._absolute))

    @cached_property
    def pattern(self) -> str:
        """What a restore op takes to find it."""
        prefix = self._absolute
        is_whole = locate.suffixed(prefix, ".index").exists() or prefix.is_file()
        if os.name == "posix" and re.search(r"[][*?\\]", str(prefix)) and self.exists:
            # TensorFlow reads the prefix both as a glob and as a path, so no escaping helps. Links with plain names do.
            import tempfile

            self._links = tempfile.TemporaryDirectory(prefix="tfinspect-")
            prefix = Path(self._links.name, "checkpoint")
            for file in self.files:
                locate.suffixed(prefix, file.name.removeprefix(self._absolute.name)).symlink_to(file)
        return str(prefix) + ("" if is_whole else "-?????-of-?????")

    @property
    def files(self) -> list[Path]:
        folder, name = self._absolute.parent, self._absolute.name
        marks = (f"{name}.index", f"{name}.data-")
        indexed = [path for path in folder.iterdir() if path.name.startswith(marks)] if folder.is_dir() else []
        return indexed + locate.v1_shards(self._absolute)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        index = locate.suffixed(self._absolute, ".index")
        if not self.exists:
            raise CheckpointError(
                f"The checkpoint file {self.prefix}.index is missing. Put it back, or pass --checkpoint PREFIX."
            )
        found: dict[str, Entry] = {}
        for path in [index] if index.exists() else locate.v1_shards(self._absolute):
            try:
                found |= self._read_index(path) if path == index else _read_v1(path)
            except (wire.WireError, DecodeError, StopIteration):
                raise self._damaged(path, "corrupt or truncated. Copy it again") from None
            except OSError as error:
                raise CheckpointError(f"Cannot read {path}: {files.reason(error)}. Check its permissions.") from None
        return found

    def verify(self) -> None:
        """Raise unless every data file is there and as long as the index says."""
        if self.entries:
            for shard, end in sorted(self._shard_ends.items()):
                path = self._shard(shard)
                if not path.is_file():
                    raise self._damaged(path, "missing. Copy the whole model, or pass --checkpoint PREFIX")
                if (length := path.stat().st_size) < end or _is_pointer(path):
                    raise self._damaged(path, f"truncated: it has {length:,} of {end:,} bytes. Copy it again")

    def corrupt(self, detail: str) -> CheckpointError:
        names = [self._shard(shard).name for shard in sorted(self._shard_ends)] or [self.prefix.name]
        return CheckpointError(f"Cannot read the weights in {self.prefix.parent / ', '.join(names)}: {detail}")

    @cached_property
    def object_graph(self) -> Any | None:
        """The TrackableObjectGraph of a TF2 checkpoint."""
        entry = self.entries.get(OBJECT_GRAPH)
        if not entry or not entry.size:
            return None
        try:
            if entry.offset + entry.size > self._shard(entry.shard).stat().st_size:
                return None
            with open(self._shard(entry.shard), "rb") as file:
                file.seek(entry.offset)
                data = file.read(entry.size)
            start = wire.varint(data, 0, len(data))[1] + 4  # a string is stored after its length and a checksum
            return protos.TrackableObjectGraph.FromString(data[start:])
        except (OSError, ValueError, wire.WireError, DecodeError):
            return None

    def _shard(self, number: int) -> Path:
        return locate.suffixed(self._absolute, f".data-{number:05}-of-{self._shards:05}")

    def _read_index(self, path: Path) -> dict[str, Entry]:
        found = {}
        for key, value in sstable.entries(path):
            if not key:
                self._shards = protos.BundleHeaderProto.FromString(value).num_shards
                continue
            entry = protos.BundleEntryProto.FromString(value)
            if not entry.slices:
                end = entry.offset + entry.size
                self._shard_ends[entry.shard_id] = max(end, self._shard_ends.get(entry.shard_id, 0))
            if key[0]:  # the parts of a partitioned variable have keys that start with a zero
                length = None if entry.slices else entry.size
                described = Entry(dtypes.from_number(entry.dtype), _dims(entry), length, entry.shard_id, entry.offset)
                found[key.decode(errors="replace")] = described
        return found

    def _damaged(self, path: Path, problem: str) -> CheckpointError:
        what = detect.LFS_POINTER if _is_pointer(path) else f"{problem}."
        return CheckpointError(f"The checkpoint file {self.prefix.parent / path.name} is {what}")


def _read_v1(path: Path) -> dict[str, Entry]:
    meta = protos.SavedTensorSlices.FromString(next(sstable.entries(path))[1]).meta
    return {tensor.name: Entry(dtypes.from_number(tensor.type), _dims(tensor)) for tensor in meta.tensor}


def _dims(described: Any) -> tuple[int, ...]:
    return tuple(dim.size for dim in described.shape.dim)


def _is_pointer(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > 1024:
        return False
    return detect.describe(path.read_bytes(), path) == detect.LFS_POINTER
