"""`> FILE` and `>> FILE` at the end of a REPL line."""

import io
import os
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import NamedTuple

from tfinspect import files, notes
from tfinspect.api import Model
from tfinspect.errors import UsageError
from tfinspect.shell.words import ARROWS, Word
from tfinspect.text import brief, count


class Redirection(NamedTuple):
    path: str
    appends: bool

    @property
    def exists(self) -> bool:
        return os.path.exists(os.path.expanduser(self.path))


def taken_from(line: list[Word]) -> tuple[list[Word], Redirection | None]:
    """The words of the command itself, and where its output goes."""
    at = next((at for at, word in enumerate(line) if word.text in ARROWS and not word.quoted), None)
    if at is None:
        return line, None
    arrow, *after = (word.text for word in line[at:])
    if after and re.fullmatch(r"=.*|[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", after[0]):
        raise no_comparison(after[0])
    if not at or len(after) != 1 or after[0] in ("", *ARROWS):
        raise UsageError(
            f"{arrow} stands between a command and one file's name, at the end of the line: ls --json {arrow} ops.json"
        )
    return line[:at], Redirection(after[0], arrow == ">>")


def no_comparison(operand: str) -> UsageError:
    return UsageError(
        "> sends the output to a file, and expressions have no comparisons. "
        f"If {brief(operand)} is a file's name, write it as ./{brief(operand)}"
    )


def run_into(target: Redirection, model: Model, action: Callable[[], int]) -> int:
    """Run a command, and write what it would print to a pipe. If it fails, the file stays as it was."""
    path = model.writable(target.path)
    with redirect_stdout(io.StringIO()) as printed:
        status = action()
    text = printed.getvalue()
    earlier = files.read_bytes(path) if target.appends and target.exists else b""
    with files.write_whole(path) as file:
        file.write(earlier + text.encode(errors="backslashreplace"))
    lines = count(text.count("\n"), "line")
    notes.note(f"{'Added' if target.appends else 'Wrote'} {lines} to {path}.")
    return status
