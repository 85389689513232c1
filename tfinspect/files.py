"""Reading the user's text files, and writing files whole or not at all."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tfinspect.errors import UsageError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark announces, or the zeros between the letters of UTF-16."""
    if re.match(rb"([\t-~]\0){4}|(\0[\t-~]){4}", head):
        return "utf-16-le" if head[0] else "utf-16-be"
    return next((name for mark, name in _MARKS if head.startswith(mark)), None)


def read_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(f"Cannot read {path}: {reason(error)}. Check the path.") from None


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path), path)


def decode(data: bytes, path: str | Path, fallback: str | None = None) -> str:
    """A file's text, in UTF-8 or as its byte-order mark says, else in `fallback`."""
    try:
        return data.decode(marked_encoding(data) or "utf-8")
    except UnicodeDecodeError as error:
        if fallback:
            return data.decode(fallback, "replace")
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from None


def reason(error: Exception) -> str:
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
