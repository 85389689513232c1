"""Reading the user's text files, and writing files whole or not at all."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeVar

from tfinspect.errors import UsageError

if TYPE_CHECKING:
    from mmap import mmap

_Buffer = TypeVar("_Buffer", bound="bytes | mmap")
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


def refuse_overwrite(path: str | Path, protected: Iterable[Path]) -> None:
    """Stop an output file from replacing a part of a model."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.exists() and any(target.is_relative_to(os.path.realpath(part)) for part in protected):
        raise UsageError(f"{path} is part of the model, which tfinspect never changes. Choose another file name.")


@contextmanager
def write_whole(path: str | Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    draft = target.with_name(f".tfinspect-{os.urandom(6).hex()}.part")
    try:
        if target.exists() and not target.is_file():
            raise OSError("it is not a regular file")
        with open(draft, "xb") as file:
            yield file
        os.replace(draft, target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {reason(error)}. Choose another place.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
