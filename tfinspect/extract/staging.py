"""A place to write the result in, which becomes the result only once it has been verified."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfinspect import files
from tfinspect.errors import UsageError


def refuse_place(path: str, is_graph: bool, protected: Iterable[Path]) -> None:
    """Raise now if the result could not go to `path`, so that no work is done for it."""
    files.refuse_overwrite(path, protected)
    files.refuse_model_folder(path)
    target = files.real_path(path)
    if is_graph:
        files.check_writable(path)
    elif target.exists() and not (target.is_dir() and not any(target.iterdir())):
        what = "is a folder that is not empty" if target.is_dir() else "is a file"
        raise UsageError(
            f"{path} {what}, and a SavedModel replaces nothing. Choose a new folder, or for a frozen graph a name "
            "that ends in .pb."
        )
    else:
        files.check_writable(target.with_name(f"{target.name}.part"))


@contextmanager
def staged_folder(path: str) -> Iterator[Path]:
    """A new folder beside `path`, which takes its place if the block ends well."""
    target = files.real_path(path)
    draft = files.draft_beside(target)
    try:
        draft.mkdir()
        yield draft
        for written in filter(Path.is_file, draft.rglob("*")):
            with written.open("r+b") as file:  # Windows syncs no read-only handle
                os.fsync(file.fileno())
        if target.is_dir():
            target.rmdir()  # Windows replaces no folder. This fails if something has been put there meanwhile
        draft.rename(target)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {files.reason(error)}. Choose another place.") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
