"""Printing a report: as a table on a terminal, and as TSV or JSON anywhere."""

import itertools
import json
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Iterable

from tfinspect.api.model import Model
from tfinspect.base.text import escaped
from tfinspect.render.report import Report
from tfinspect.render.screen import Line, Screen

_PIPED_TABLE_WIDTH = 200


def show(report: Report, format: str | None, model: Model | None = None) -> None:
    """Print a report in the format asked for, or else the one that suits stdout. `model` lets names be shortened."""
    terminal = sys.stdout.isatty()
    format = format or report.preferred or ("table" if terminal else "tsv")
    if format == "json":
        text = json.dumps(report.document(), allow_nan=False, check_circular=False) + "\n"
        text = text.replace("##", "#\\u0023")  # a CI runner acts on `##[error]` anywhere in a line
    elif format == "tsv":
        text = tsv(report.rows())
    elif format == "names":
        text = tsv((name,) for name in report.names())
    elif format == "table":
        width = shutil.get_terminal_size((_PIPED_TABLE_WIDTH, 24)).columns
        screen = Screen(width, terminal, terminal and has_colour(), model)
        text = styled(report.lines(screen), terminal)
    else:
        text = report.text(format)
    write(text)


def has_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def tsv(rows: Iterable[Iterable[str]]) -> str:
    lines, rows = list[str](), iter(rows)
    while chunk := list(itertools.islice(rows, 256)):  # most need no escapes, which is quicker to see in many at once
        whole = " ".join(map(" ".join, chunk))
        lines += map("\t".join, chunk if escaped(whole) == whole else (map(escaped, row) for row in chunk))
    return "\n".join([*lines, ""])


def styled(lines: Iterable[Line], terminal: bool) -> str:
    if not (terminal and has_colour()):
        return "".join("".join(text for text, _ in line).rstrip() + "\n" for line in lines)
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.style import Style

    segments = []
    for line in lines:
        segments += [Segment(text, Style.parse(style) if style else None) for text, style in line]
        segments.append(Segment.line())
    console = Console(force_terminal=True, markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(Segments(segments), crop=False)
    return capture.get()


def write(text: str) -> None:
    """Write to stdout, through a pager if it is a terminal that the text would overflow."""
    if not (sys.stdout.isatty() and sys.stdin.isatty() and _page(text)):
        for start in range(0, len(text), 1 << 16):  # one large write would hide a closed pipe
            sys.stdout.write(text[start : start + (1 << 16)])
        sys.stdout.flush()


def _page(text: str) -> bool:
    if text.count("\n") < shutil.get_terminal_size().lines - 1:
        return False
    import subprocess

    environment = {"LESS": "FRX", "LESSCHARSET": "utf-8", **os.environ}
    if "R" not in environment["LESS"]:
        environment["LESS"] += " -R"
    try:
        command = shlex.split(os.environ.get("PAGER", "less" if shutil.which("less") else "more"))
        pager = subprocess.Popen(command, stdin=subprocess.PIPE, env=environment)
    except (OSError, ValueError, IndexError):
        return False
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the pager's while it runs
    try:
        pager.communicate(text.encode(sys.stdout.encoding, "backslashreplace"))
    finally:
        signal.signal(signal.SIGINT, previous)
    return True
