"""In a child process: what a runtime's C++ code writes to stderr. Some give their reasons nowhere else."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def captured() -> Iterator[list[str]]:
    """The list gets the lines when the block ends. They also go on to stderr, where --verbose shows them."""
    lines: list[str] = []
    outer = os.dup(2)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(outer, 2)
            os.close(outer)
            log.seek(0)
            lines += log.read().decode(errors="replace").splitlines()
            print(*lines, sep="\n", file=sys.stderr, flush=True)
