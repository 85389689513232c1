"""From what a user gives as a data set to its samples, each with a name and a way to get its value."""

import glob
import math
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from tfinspect.base import files, notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, did_you_mean, some
from tfinspect.data import tfrecords
from tfinspect.feeds import arrays, from_file, json_files
from tfinspect.feeds.slot import FeedFile, FeedText, Reading, Slot, UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import merged

_SUFFIXES = (*from_file.PICTURE_NAMES, *from_file.SOUND_NAMES, ".npy")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "ehthumbs.db", "icon\r")
_SYSTEM_FOLDERS = ("__macosx", "@eadir", "$recycle.bin", "system volume information", "__pycache__")


class Source(NamedTuple):
    values: Callable[[], Iterable[object]]  # each is what a feed may be, or a function that gives that
    total: int | None  # None for an iterable without a length
    shown: str  # for messages
    names: Sequence[str] | None = None  # None if the samples go by their numbers
    folder: Path | None = None  # that the names are paths in


def source_for(given: object, slot: Slot, reading: Reading, hop: int | None = None) -> Source:
    if not isinstance(given, str | os.PathLike):
        if not isinstance(given, Iterable) or isinstance(given, bytes):
            raise UsageError(
                f"{brief(repr(given))} is not a data set. Give a path, an array or an iterable of samples."
            )
        return Source(lambda: given, len(given) if isinstance(given, Sized) else None, "the data")
    text = os.path.expanduser(os.fspath(given))
    try:
        source = _from_path(text, slot, reading, hop)
    except UnfitError as error:
        raise UsageError(f"Cannot read {text}: {str(error).rstrip('.')}.") from None
    except OSError as error:
        raise UsageError(
            f"Cannot read {error.filename or text}: {files.reason(error)}. Check its permissions."
        ) from None
    if not source.total:
        raise UsageError(f"{text} holds no samples. Give pictures, sounds, .npy files, a table or TFRecords.")
    return source


def _from_path(text: str, slot: Slot, reading: Reading, hop: int | None) -> Source:
    path, key = from_file.split_key(text)
    if not os.path.exists(path) and not glob.glob(path, recursive=True) and ":" in path:
        path, _, key = path.rpartition(":")
    if os.path.isfile(path):
        folder, found = None, [Path(path)]
    elif os.path.isdir(path):
        folder = Path(path)
        found = list(_files_in(folder))
    elif matches := sorted(map(Path, glob.glob(path, recursive=True))):
        fixed = next(at for at, part in enumerate(Path(path).parts) if glob.has_magic(part))
        folder = Path(*Path(path).parts[:fixed])
        found = list(dict.fromkeys(f for each in matches for f in (_files_in(each) if each.is_dir() else [each])))
    else:
        siblings = os.listdir(parent) if os.path.isdir(parent := os.path.dirname(text) or ".") else []
        raise UsageError(
            f"{text} does not exist.{did_you_mean(os.path.basename(text), siblings) or ' Check the path.'}"
        )
    suffix = found[0].suffix.lower() if found else ""
    if hop is not None:
        if folder or suffix not in from_file.SOUND_NAMES:
            raise UsageError(
                f"{notes.spelled().name('hop')} cuts one sound into windows. Give one .wav file, or leave it out."
            )
        return _windows(found[0], slot, hop)
    if not folder and suffix in (".npy", ".npz"):
        return _rows_of_array(found[0], key, slot)
    if folder and any(each.suffix.lower() in _SUFFIXES for each in found):
        return _of_files(found, folder, text)
    if shards := [each for each in found if tfrecords.is_tfrecord(each)]:
        if odd := [each for each in found if each not in shards and "tfrec" in each.name and each.stat().st_size]:
            raise UnfitError(f"{odd[0]} is a corrupt TFRecord file. Copy or write it again")
        return _of_records(shards, key, slot, text)
    if folder or suffix in _SUFFIXES:
        return _of_files(found, folder or found[0].parent, text)
    shape = merged(slot.asked, slot.shape)
    rows = from_file.read(text, slot._replace(shape=shape and (None, *shape[1:]), asked=None), reading).value
    listed = rows if isinstance(rows, list) else [rows]
    return Source(lambda: listed, len(listed), text)


def _files_in(folder: Path) -> Iterator[Path]:
    """Links to folders are followed, but not back into a folder that holds them."""
    for place, inner, names in os.walk(folder, onerror=_raise, followlinks=True):
        above = {each.resolve() for each in (Path(place), *Path(place).parents)}
        inner[:] = [
            n
            for n in inner
            if n[0] != "." and n.lower() not in _SYSTEM_FOLDERS and Path(place, n).resolve() not in above
        ]
        yield from (Path(place, name) for name in sorted(names) if name[0] != "." and name.lower() not in _SYSTEM_FILES)
        inner.sort()


def _raise(error: OSError) -> None:
    raise error


def _of_files(found: Sequence[Path], folder: Path, shown: str) -> Source:
    names = sorted(each.relative_to(folder).as_posix() for each in found if each.suffix.lower() in _SUFFIXES)
    if names and (
        others := [each.relative_to(folder).as_posix() for each in found if each.suffix.lower() not in _SUFFIXES]
    ):
        notes.note(f"Left out of {shown}, as no pictures, sounds or .npy files: {some(others, 3)}.")
    return Source(lambda: (FeedText(f"@{folder / name}") for name in names), len(names), shown, names, folder)


def _rows_of_array(path: Path, key: str | None, slot: Slot) -> Source:
    """Rows are read one at a time, also from a compressed file."""

    def opened(stack: ExitStack) -> tuple[IO[bytes], tuple[int, ...], bool, np.dtype[np.generic]]:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if zipfile.is_zipfile(file) and path.suffix.lower() == ".npz":
            archive = stack.enter_context(zipfile.ZipFile(file))
            name = json_files.entry_for({each.removesuffix(".npy"): each for each in archive.namelist()}, key, slot)
            file = stack.enter_context(archive.open(str(name)))
        file.seek(0)
        read = (
            np.lib.format.read_array_header_1_0
            if np.lib.format.read_magic(file)[0] == 1
            else np.lib.format.read_array_header_2_0
        )
        return file, *read(file)

    def rows() -> Iterator[Array]:
        with ExitStack() as stack:
            file, length = opened(stack)[0], math.prod(shape[1:]) * dtype.itemsize
            for _ in range(shape[0]):
                try:
                    yield np.frombuffer(file.read(length), dtype).reshape(shape[1:])
                except (ValueError, EOFError, zipfile.BadZipFile):
                    raise UsageError(f"{path} is damaged or truncated. Save it again.") from None

    try:
        with ExitStack() as stack:
            _, shape, is_by_column, dtype = opened(stack)
    except (ValueError, EOFError, zipfile.BadZipFile):
        shape, is_by_column, dtype = (), True, np.dtype(object)
    if shape and not (is_by_column or dtype.hasobject):
        return Source(rows, shape[0], str(path))
    whole = np.atleast_1d(
        np.asarray(json_files.entry_for(arrays.load(files.read_bytes(path)), key, slot))
    )  # it words the faults
    return Source(lambda: whole, len(whole), str(path))


def _of_records(shards: Sequence[Path], key: str | None, slot: Slot, shown: str) -> Source:
    is_whole = key is None and bool(slot.features())

    def value(record: bytes | None) -> object:
        if record is None:
            raise UnfitError("it fails its checksum. Copy the file again")
        if is_whole:
            return record
        found = tfrecords.features(record)
        if (name := key or slot.name) not in found:
            raise UnfitError(
                f"it has no feature {brief(name)}, only {some(found, 12)}. Name one, as in {shards[0]}:FEATURE"
            )
        values = found[name]
        if isinstance(values, list) and len(values) == 1:
            return values[0] if slot.dtype.kind == "S" else FeedFile(name, values[0])
        return values

    def values() -> Iterator[object]:
        return (partial(value, record) for shard in shards for record in tfrecords.records(shard))

    return Source(values, sum(1 for _ in values()), shown)


def _windows(path: Path, slot: Slot, hop: int) -> Source:
    from tfinspect.feeds import sounds

    array, axis = sounds.decoded(files.read_bytes(path), str(path), slot)
    shape = merged(slot.asked, slot.shape) or ()
    if len(shape) < array.ndim or not (length := shape[axis - array.ndim]):
        raise UnfitError(
            f"{slot.name} has no fixed length for a window. Give one with {notes.spelled().name('shapes')}"
        )
    starts = range(0, array.shape[axis] - length + 1, hop)
    if starts and (rest := array.shape[axis] - length - starts[-1]):
        notes.note(f"The last {rest:,} samples of {path} fill no window, and are left out.")
    stored = array if slot.dtype.kind == "f" else array.astype(slot.dtype.numpy)
    return Source(lambda: (stored.take(range(at, at + length), axis) for at in starts), len(starts), str(path))
