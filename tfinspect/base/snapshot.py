"""Noticing that a model's files have changed since it was opened.

Weights are read only when they are needed. If a model were re-exported meanwhile, the old graph would get new weights.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfinspect.base.errors import Error, RunError


class ModelChangedError(RunError):
    """A file of an open model was replaced, rewritten or removed."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} changed after it was opened, and old and new weights must not mix. Open the model again."
        )


class Snapshot:
    """Some files as they are now. Making one reads none of them."""

    def __init__(self, paths: Iterable[Path], graph: "Snapshot | None" = None) -> None:
        """A file that is missing now may be supplied later, as long as the `graph` that it belongs to is the same."""
        self._stamps = {path: stamp(path) for path in map(Path.absolute, paths)}
        self._graph = graph

    def expect(self, paths: Iterable[Path]) -> None:
        """Watch these files too. Those that are new to the snapshot count as missing from it."""
        self._stamps = dict.fromkeys(paths) | self._stamps

    def changed(self) -> Path | None:
        """A file that is not as it was, if there is one."""
        for path, before in self._stamps.items():
            if (now := stamp(path)) != before:
                if before or (self._graph and self._graph.changed()):
                    return path
                self._stamps[path] = now
        return None

    def verify(self) -> None:
        if path := self.changed():
            raise ModelChangedError(path)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Raise if a file changes before this block ends. That explains any other error in the block, too."""
        self.verify()
        try:
            yield
        except (Error, OSError):
            self.verify()
            raise
        self.verify()


def stamp(path: Path) -> tuple[int, ...] | None:
    """None for a pipe or a missing file. The inode and ctime reveal a copy that keeps the size and mtime."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
