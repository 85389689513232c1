"""Reading the user's text files, and writing output files atomically and never over a model."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from tfinspect.base.errors import UsageError

if TYPE_CHECKING:
    from mmap import mmap

_Buffer = TypeVar("_Buffer", bound="bytes | mmap")
SAVED_MODEL_FILES = tuple(f"saved_model.{suffix}" for suffix in ("pb", "pbtxt", "pb.gz", "pbtxt.gz", "cpb"))
KERAS_FILES = ("config.json", "model.weights.h5")
_OF_SAVED_MODEL = {*SAVED_MODEL_FILES, "fingerprint.pb", "keras_metadata.pb", "variables", "assets", "assets.extra"}
_OF_KERAS_FOLDER = {*KERAS_FILES, "metadata.json", "assets"}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def _encoding(head: bytes) -> str:
    """Which of UTF-8, UTF-16 and UTF-32 a text is in, with or without a byte-order mark.

    Statistical detectors such as charset_normalizer will not do here: they misread short texts that are valid UTF-8.
    """
    from json import detect_encoding

    return detect_encoding(head)


def is_text(head: bytes) -> bool:
    """Whether a file that starts with `head` is text, as opposed to binary data such as a protobuf."""
    encoding = _encoding(head)
    probe = head[: 4096 if encoding == "utf-8" else 32]  # wide characters or a mark are strong evidence by themselves
    return not _CONTROL_CHARACTERS.search(probe.decode(encoding, "replace"))


def as_utf8(data: _Buffer) -> _Buffer | bytes:
    """A text as UTF-8 without a byte-order mark. UTF-8, Latin-1 and the like are returned as they are, uncopied."""
    encoding = _encoding(data[:4])
    return data if encoding == "utf-8" else data[:].decode(encoding, "replace").encode()


def read_bytes(path: str | Path) -> bytes:
    """The content of a file that the user named. Raises UsageError if it cannot be read."""
    try:
        return Path(path).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"Cannot read {path}: {reason(error)}. Check the path.") from None


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path), path)


def decode(data: bytes, path: str | Path, *, only_numbers: bool = False) -> str:
    """The text of the file at `path`. If it is not Unicode, a UsageError names the line.

    With `only_numbers` the words do not matter, so a byte that is not Unicode stays, as a lone surrogate.
    """
    try:
        return data.decode(_encoding(data), "surrogateescape" if only_numbers else "strict")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def reason(error: Exception) -> str:
    """Why a file operation failed, to follow a colon: "no such file or directory"."""
    return str(getattr(error, "strerror", None) or error).lower()


def real_path(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def is_kept_with(model: Path, name: str, resolved: Path) -> bool:
    """Whether the file that a model calls `name` is in the model's folder, or with it in a download cache."""
    is_near = resolved.is_relative_to(model.parent.resolve()) or resolved.parent == model.resolve().parent
    return is_near and not (PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts)


def draft_beside(target: Path) -> Path:
    """An unused hidden name on the target's file system."""
    return target.parent / f".tfinspect-{os.urandom(6).hex()}.part"


def refuse_overwrite(path: str | Path, protected: Iterable[Path]) -> None:
    """Stop an output file from replacing one of these files, or one in these folders."""
    target = real_path(path)
    if target.exists() and any(target.is_relative_to(os.path.realpath(part)) for part in protected):
        raise UsageError(f"{path} is part of the model, which tfinspect never changes. Choose another file name.")


def model_folder_of(path: Path) -> Path | None:
    """The SavedModel or unzipped Keras model whose loader would read this path, whether or not the path exists."""
    for part in (path, *path.parents):
        name, folder = part.name.lower(), part.parent
        if name in _OF_SAVED_MODEL and any(os.path.lexists(folder / each) for each in SAVED_MODEL_FILES):
            return folder
        if name in _OF_KERAS_FOLDER and all(os.path.lexists(folder / each) for each in KERAS_FILES):
            return folder
    return None


def refuse_model_folder(path: str | Path) -> None:
    """Stop an output from changing any model that is a folder. In a download cache, its files are links."""
    for place in (Path(os.path.abspath(os.path.expanduser(path))), real_path(path)):
        if folder := model_folder_of(place):
            raise UsageError(
                f"{path} is part of the model in {folder}, and tfinspect changes no model. Choose another place."
            )


def check_writable(path: str | Path) -> None:
    """Raise now what `write_whole` would raise on opening, so that no work is done for a file that cannot be made."""
    with _draft_for(path):
        pass


@contextmanager
def write_whole(path: str | Path) -> Iterator[BinaryIO]:
    """A file that replaces `path`, keeping its mode and owner, only if the block raises nothing.

    Until then, its `name` is where it can be read.
    """
    with _draft_for(path) as (draft, target):
        with io.BufferedWriter(draft) as file:
            yield file
            file.flush()
            os.fsync(io.FileIO.fileno(draft))  # some file systems report a full disk only now
        os.replace(draft.name, target)  # once it is closed: Windows renames no open file


class _WithoutDescriptor(io.FileIO):
    """Makes libraries write through Python. Given the descriptor, NumPy writes in C and misses a last failed write."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextmanager
def _draft_for(path: str | Path) -> Iterator[tuple[io.FileIO, Path]]:
    """A new file beside the target, removed at the end, and the target's real path."""
    refuse_model_folder(path)
    target = real_path(path)
    draft = draft_beside(target)
    try:
        if not target.parent.exists():
            raise UsageError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
        old = target.stat() if target.exists() else None
        if old and not stat.S_ISREG(old.st_mode):
            raise OSError("it is not a regular file")
        mode = 0o600 if old else 0o666
        with _WithoutDescriptor(str(draft), "x", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old and sys.platform != "win32":  # there, a new file inherits the access of its folder
                _take_access(io.FileIO.fileno(file), old)
            yield file, target
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {reason(error)}. Choose another place.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _take_access(descriptor: int, old: os.stat_result) -> None:
    """Give a new file the group, owner and mode of the one it replaces, as far as we may and the disk can."""
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, old.st_mode & 0o777)
