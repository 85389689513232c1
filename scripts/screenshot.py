"""Write screens of the REPL and the explorer, from a pseudo-terminal, to docs/: python scripts/screenshot.py"""

import io
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte
from rich.console import Console
from rich.style import Style
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
REPL_KEYS = (
    "feed image=@digit.png\r",
    "eval conv1 --view heatmap\r",
    "eval probabilities --labels labels.txt -k 3\r",
    "summary\r",
    "show conv2/",
)


def record(line: str, typed: Sequence[str], columns: int, rows: int) -> pyte.Screen:
    screen = pyte.Screen(columns, rows)
    stream = pyte.ByteStream(screen)
    with tempfile.TemporaryDirectory() as state:
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "XDG_STATE_HOME": state}
        command = ["-m", "tfinspect", *line.split()]
        child = pexpect.spawn(
            sys.executable, command, cwd=ROOT / "sample_graphs", env=environment, dimensions=(rows, columns)
        )
        screen.write_process_input = child.send
        for keys in ("", *typed):
            child.send(keys)
            with suppress(pexpect.TIMEOUT):  # until it has been quiet for a while
                while True:
                    stream.feed(child.read_nonblocking(1 << 16, 3))
        child.close(force=True)
    return screen


def colour(name: str) -> str | None:
    if len(name) == 6 and all(letter in "0123456789abcdef" for letter in name):
        return f"#{name}"
    return None if name == "default" else name.replace("brown", "yellow").replace("bright", "bright_")


def style(cell: pyte.screens.Char) -> Style:
    return Style(color=colour(cell.fg), bgcolor=colour(cell.bg), bold=cell.bold, reverse=cell.reverse)


def save(name: str, command: str, typed: Sequence[str], columns: int, rows: int) -> None:
    screen = record(command, typed, columns, rows)
    console = Console(record=True, width=columns, file=io.StringIO(), color_system="truecolor")
    for row in range(rows):
        cells = (screen.buffer[row][column] for column in range(columns))
        line = Text.assemble(*((cell.data, style(cell)) for cell in cells))
        if line.plain.strip():
            console.print(line, no_wrap=True)
    svg = console.export_svg(title=f"tfinspect {command}", unique_id="t")
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S).replace(
        "Fira Code", "DejaVu Sans Mono, Menlo"
    )  # no web font
    (ROOT / "docs" / f"{name}.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    save("repl", "repl digits.pb", REPL_KEYS, 100, 58)
    save("explore", "explore digits_keras conv1 -f image=@digit.png", ("\r", "cc"), 156, 40)
    save("compare", "explore uneven conv1 --against uneven_int8.tflite --data digits.npz:images", (">",), 156, 44)
