"""Notes, errors and progress on stderr."""

import itertools
import os
import shutil
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from tfinspect.base import notes
from tfinspect.base.notes import Spelling
from tfinspect.base.text import printable
from tfinspect.render.screen import wrap

_DELAY = 0.5  # seconds before progress shows
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Console(notes.Listener):
    """The listener of one command. It prints each note once."""

    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self._terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._said: set[str] = set()
        self._tasks: list[notes.Task] = []
        self._lock = threading.Lock()
        self._started = time.monotonic()
        self._spinner: threading.Thread | None = None
        self._drawn = False

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._say("", [text], "2")

    def error(self, *lines: str) -> None:
        self._say("error: ", lines, "1;31")

    def begin(self, task: notes.Task) -> None:
        if self._terminal:
            with self._lock:
                self._tasks.append(task)
                if self._spinner is None:
                    self._spinner = threading.Thread(target=self._spin, daemon=True)
                    self._spinner.start()

    def end(self, task: notes.Task) -> None:
        with self._lock:
            if task in self._tasks:
                self._tasks.remove(task)
                self._erase()

    def _say(self, label: str, given: Sequence[str], code: str) -> None:
        lines = [label + printable(given[0]), *map(printable, given[1:])]
        if self._terminal:
            width = shutil.get_terminal_size().columns
            lines = [part for line in lines for part in ([line] if line.startswith(" ") else wrap(line, width))]
        message = "\n".join(lines)
        if self._terminal and not os.environ.get("NO_COLOR"):
            end = len(label) or len(message)
            message = f"\x1b[{code}m{message[:end]}\x1b[0m{message[end:]}"
        with self._lock:
            self._erase()
            _write(message + "\n")

    def _spin(self) -> None:
        for frame in itertools.cycle(SPINNER):
            time.sleep(0.08)
            with self._lock:
                if not self._tasks:
                    self._spinner = None
                    return
                elapsed, task = time.monotonic() - self._started, self._tasks[-1]
                if elapsed > _DELAY:
                    filled = round((task.fraction or 0) * 20)
                    bar = "" if task.fraction is None else f" {'━' * filled}{'·' * (20 - filled)}"
                    line = f"{frame} {printable(task.label)}{bar} {elapsed:.0f}s"
                    _write("\r\x1b[K" + line[: shutil.get_terminal_size().columns - 1])
                    self._drawn = True

    def _erase(self) -> None:
        if self._drawn:
            _write("\r\x1b[K")
            self._drawn = False


def _write(text: str) -> None:
    with suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()
