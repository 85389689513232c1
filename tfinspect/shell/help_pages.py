"""The layout of help. Lines break only at spaces, so that no word or flag is split or cut."""

import shutil
from collections.abc import Iterable

from tfinspect.render.screen import wrap

_WIDEST_PAGE = 120
_WIDEST_TERM = 30


def _width() -> int:
    return max(min(shutil.get_terminal_size().columns, _WIDEST_PAGE) - 1, 40)


def paragraph(text: str, lead: str = "") -> str:
    """Wrapped text. `lead` starts the first line, and the others are indented as far."""
    first, *others = wrap(" ".join(text.split()), _width() - len(lead))
    return "".join(f"{line}\n" for line in [(lead + first).rstrip(), *(" " * len(lead) + line for line in others)])


def example(line: str) -> str:
    """A command line. One that is too long goes on after a backslash, as a shell takes it."""
    return "  " + (line if len(line) + 2 <= _width() else " \\\n    ".join(wrap(line, _width() - 6))) + "\n"


def definitions(rows: Iterable[tuple[str, str]]) -> str:
    """Terms, each with its meaning beside it, or under it if the term is long."""
    listed = list(rows)
    room = max((len(term) for term, _ in listed if len(term) <= min(_WIDEST_TERM, _width() // 3)), default=0)
    return "".join(
        paragraph(meaning, f"  {term:<{room}}  ")
        if len(term) <= room
        else f"  {term}\n" + paragraph(meaning, " " * (room + 4))
        for term, meaning in listed
    )
