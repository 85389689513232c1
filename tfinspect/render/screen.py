"""The terminal that a result is laid out for."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from tfinspect.analysis.lookup import ELLIPSIS, Names
from tfinspect.text import printable

Span = tuple[str, str]  # text that is already printable, and a rich style
Line = list[Span]

NAME, TYPE, DTYPE, SHAPE, GOOD, BAD, WARN = "", "cyan", "green", "yellow", "bold green", "bold red", "bold yellow"
_WORTH_SHORTENING = 16  # characters


class Screen:
    def __init__(self, width: int = 100, colour: bool = False, names: Names | None = None) -> None:
        """Without `names`, no name is shortened."""
        self.width, self.colour, self._names = max(width, 20), colour, names
        self._prefix = ""

    def wrapped(self, text: str, style: str = "", indent: str = "") -> Iterator[Line]:
        for line in wrap(printable(text), self.width - len(indent)):
            yield [(indent + line, style)]

    def share_prefix(self, names: Sequence[str]) -> Iterator[Line]:
        """Choose the start that `short` leaves out, and give the line that shows it. The first choice stands."""
        if self._names and not self._prefix and len(names) > 1:
            self._prefix = _best_prefix(names[:: len(names) // 2000 + 1])
            if any(self.short(name).startswith(ELLIPSIS) for name in names):
                yield [(f"{ELLIPSIS} is {printable(self._prefix)}", "dim")]

    def short(self, name: str) -> str:
        """A name to show. It is shortened only if the short form leads back to the same op."""
        if self._names and self._prefix and name.startswith(self._prefix):
            op_name = name if self._names.stored.graph.find(name) else name.rpartition(":")[0] or name
            found = self._names.ending(op_name[len(self._prefix) :], shortest=True)
            if [op.name for op in found] == [op_name] or (name.endswith("/") and not found):
                return ELLIPSIS + printable(name[len(self._prefix) :])
        return printable(name)


def wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width, 10), break_long_words=False, break_on_hyphens=False) or [""]


def _best_prefix(names: Sequence[str]) -> str:
    """The scope whose omission saves the most characters, if enough names share it."""
    counts = Counter(name[: at + 1] for name in names for at, letter in enumerate(name[:-1]) if letter == "/")
    shared = [p for p, times in counts.items() if len(p) >= _WORTH_SHORTENING and times > max(1, len(names) * 0.3)]
    return max(shared, key=lambda prefix: len(prefix) * counts[prefix] ** 2, default="")
