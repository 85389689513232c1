"""Record a REPL session in a pseudo-terminal, and write its screen to docs/repl.svg: python scripts/screenshot.py"""

import io
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte
from rich.console import Console
from rich.style import Style
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 100, 52
KEYS = (
    "feed image=@digit.png\r",
    "eval conv1 --view heatmap\r",
    "eval probabilities --labels labels.txt -k 3\r",
    "summary\r",
    "show conv2/",
)


def record() -> pyte.Screen:
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    with tempfile.TemporaryDirectory() as state:
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "XDG_STATE_HOME": state}
        command = ["-m", "tfinspect", "repl", "digits.pb"]
        child = pexpect.spawn(
            sys.executable, command, cwd=ROOT / "sample_graphs", env=environment, dimensions=(ROWS, COLUMNS)
        )
        screen.write_process_input = child.send
        for keys in ("", *KEYS):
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


def main() -> None:
    screen = record()
    console = Console(record=True, width=COLUMNS, file=io.StringIO(), color_system="truecolor")
    for row in range(ROWS):
        cells = (screen.buffer[row][column] for column in range(COLUMNS))
        line = Text.assemble(*((c.data, Style(color=colour(c.fg), bgcolor=colour(c.bg), bold=c.bold)) for c in cells))
        if line.plain.strip():
            console.print(line, no_wrap=True)
    svg = console.export_svg(title="tfinspect repl digits.pb", unique_id="t")
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.S).replace(
        "Fira Code", "DejaVu Sans Mono, Menlo"
    )  # no web font
    (ROOT / "docs" / "repl.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
