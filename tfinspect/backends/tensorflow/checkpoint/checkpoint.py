"""One checkpoint on disk: its files, what it holds, and its values."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from tfinspect.backends.tensorflow.checkpoint import index
from tfinspect.backends.tensorflow.checkpoint.index import OBJECT_GRAPH, DamagedValueError, Entry, Index, ObjectKeys
from tfinspect.base import files
from tfinspect.base.errors import MissingWeightsError
from tfinspect.base.notes import spelled
from tfinspect.base.snapshot import Snapshot
from tfinspect.formats import detect, locate, wire
from tfinspect.tensors.arrays import Array

if TYPE_CHECKING:
    from tfinspect.backends.tensorflow.checkpoint.values import PieceSource


class Checkpoint:
    """The checkpoint at a prefix, such as `model.ckpt-100`. The constructor reads no key, so it need not exist.

    It is tied to the files as they were at construction. Once they change, reading raises ModelChangedError.
    """

    def __init__(self, prefix: Path, graph: Snapshot | None = None) -> None:
        """`graph` is the snapshot of the graph file that it belongs to."""
        self.prefix = prefix
        self._absolute = prefix.absolute()
        self._index_file = locate.suffixed(self._absolute, ".index")
        self._is_verified = False
        self.snapshot = Snapshot([self._index_file], graph)
        with suppress(OSError, ValueError):  # a bad path is reported when the checkpoint is needed
            self.snapshot = Snapshot([self._index_file, *self.files], graph)

    @property
    def exists(self) -> bool:
        return self._index_file.exists() or bool(locate.v1_shards(self._absolute))

    @cached_property
    def pattern(self) -> str:
        """The path to give a restore op, so that it finds this checkpoint."""
        prefix = self._absolute
        is_whole = self._index_file.exists() or prefix.is_file()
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
        indexed = [folder / each for each in os.listdir(folder) if each.startswith(marks)] if folder.is_dir() else []
        return indexed + locate.v1_shards(self._absolute)

    @property
    def entries(self) -> dict[str, Entry]:
        """What it holds, by key. Raises MissingWeightsError if the index is missing or damaged."""
        return self._index.entries

    @cached_property
    def object_keys(self) -> ObjectKeys:
        """The keys that a TF2 checkpoint gives its variables. Empty for any other checkpoint."""
        entry = self.entries.get(OBJECT_GRAPH)
        if not entry or not entry.size:
            return ObjectKeys({}, {})
        with self._reading_value(OBJECT_GRAPH):
            return index.read_object_keys(self._index.data_files[entry.shard][0], entry)

    def verify(self) -> None:
        """Raise unless every data file is there and as long as the index says. A success is cached."""
        if self._is_verified or not self.entries:
            return
        self.snapshot.verify()
        for path, end in self._index.data_files.values():
            if not path.is_file():
                raise self._damaged(path, f"missing. Copy the whole model, or pass {checkpoint_option()}")
            if (length := path.stat().st_size) < end or _is_lfs_pointer(path):
                raise self._damaged(path, f"truncated: it has {length:,} of {end:,} bytes. Copy it again")
        self._is_verified = True

    def read(self, key: str, part: str = "") -> Array:
        """The value under a key, as a new array, checked against its checksum.

        `part` selects a slice as RestoreV2 does: the whole shape, then `start,length` or `-` for each dimension, as
        in "10 4 0,5:-".
        """
        from tfinspect.backends.tensorflow.checkpoint.values import read_value

        entry = self._entry(key)
        with self._reading_value(key):
            return read_value(self._pieces, key, entry, part)

    def stream(self, key: str, part: str = "") -> Iterator[Array]:
        """As `read`, in parts of a bounded size. A wrong checksum raises only after the last."""
        from tfinspect.backends.tensorflow.checkpoint.values import stream_value

        entry = self._entry(key)
        with self._reading_value(key):
            yield from stream_value(self._pieces, key, entry, part)

    def _entry(self, key: str) -> Entry:
        if key not in self.entries:
            raise MissingWeightsError(
                f"The checkpoint {self.prefix} has no value for {key}. "
                f"Give the one that belongs to this graph with {checkpoint_option()}."
            )
        self.verify()
        return self.entries[key]

    def corrupt(self, detail: str) -> MissingWeightsError:
        """The error for a failure to read values, when it is not known which data file is at fault."""
        known = self._index.data_files.values() if "_index" in vars(self) else ()
        names = [path.name for path, _ in known] or [self.prefix.name]
        return MissingWeightsError(f"Cannot read the weights in {self.prefix.parent / ', '.join(names)}: {detail}")

    @cached_property
    def _index(self) -> Index:
        self.snapshot.expect(locate.v1_shards(self._absolute))
        with self.snapshot.reading():
            found = self._read_index()
        self.snapshot.expect(path for path, _ in found.data_files.values())
        return found

    def _read_index(self) -> Index:
        if not self.exists:
            raise MissingWeightsError(
                f"The checkpoint file {self.prefix}.index is missing. Put it back, or pass {checkpoint_option()}."
            )
        if self._index_file.exists():
            with self._reading_index(self._index_file):
                return index.read_index(self._index_file)
        entries: dict[str, Entry] = {}
        for path in locate.v1_shards(self._absolute):
            with self._reading_index(path):
                entries |= index.read_v1_entries(path)
        return Index(entries, {})

    @cached_property
    def _pieces(self) -> PieceSource:
        from tfinspect.backends.tensorflow.checkpoint.values import Bundle, V1Files

        if self._index_file.exists():
            return Bundle(self._index_file)
        return V1Files(self._absolute, locate.v1_shards(self._absolute))

    @contextmanager
    def _reading_value(self, key: str) -> Iterator[None]:
        """Turn a failure to read a value into an error that names its file."""
        with self.snapshot.reading():
            try:
                yield
            except DamagedValueError as error:
                raise MissingWeightsError(
                    f"Cannot read the weights in {self._shown(error.path)}: {key} {error.problem}. "
                    "Copy the checkpoint again."
                ) from None
            except OSError as error:
                raise self.corrupt(f"{files.reason(error)}. Check the files and their permissions.") from None

    @contextmanager
    def _reading_index(self, path: Path) -> Iterator[None]:
        """Turn a failure to read an index into an error that names its file."""
        try:
            yield
        except (wire.WireError, DecodeError, StopIteration):
            raise self._damaged(path, "corrupt or truncated. Copy it again") from None
        except OSError as error:
            raise MissingWeightsError(f"Cannot read {path}: {files.reason(error)}. Check its permissions.") from None

    def _damaged(self, path: Path, problem: str) -> MissingWeightsError:
        what = detect.LFS_POINTER if _is_lfs_pointer(path) else f"{problem}."
        return MissingWeightsError(f"The checkpoint file {self._shown(path)} is {what}")

    def _shown(self, path: Path) -> Path:
        """One of its files, in the folder as the user wrote it."""
        return self.prefix.parent / path.name


def checkpoint_option() -> str:
    return spelled().option("checkpoint", "PREFIX")


def _is_lfs_pointer(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > 1024:
        return False
    return detect.describe(path.read_bytes(), path) == detect.LFS_POINTER
