"""Formatting counts, lists and sizes for messages, and escaping text that comes from a model."""

import re
from collections.abc import Iterable

_NAMED = {"\t": "\\t", "\n": "\\n", "\r": "\\r"}
# The first character of a command to GitHub Actions or Azure Pipelines: `::error::`, `##[error]` or `##vso[`.
_CI_COMMAND = re.compile(r"(?<!\S):(?=:[A-Za-z])|#(?=#(?:vso)?\[)")


def printable(text: str) -> str:
    """Escape every character that a terminal or a CI runner could act on, or that would not show."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else _NAMED.get(c) or ascii(c)[1:-1] for c in text)
    return _CI_COMMAND.sub(lambda mark: f"\\x{ord(mark[0]):02x}", text) if "::" in text or "##" in text else text


def escaped(text: str) -> str:
    """Like `printable`, but reversible: backslashes are doubled."""
    return printable(text.replace("\\", "\\\\"))


def count(number: int, noun: str) -> str:
    """A number with its noun: "1 op", "1,200 ops"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some(items: Iterable[object], most: int = 6) -> str:
    """The first few items, and how many more there are."""
    words = [printable(str(item)) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def brief(text: str, most: int = 60) -> str:
    """A printable text, cut to `most` characters."""
    return printable(text if len(text) <= most else text[: most - 1] + "…")


def size(amount: float) -> str:
    """A byte count in the unit that suits it."""
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if amount < 999.5:
            return f"{amount:.3g} {unit}"
        amount /= 1000
    return f"{amount:.3g} PB"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests similar spellings, with a leading space. Empty if there are none."""
    import difflib

    near = difflib.get_close_matches(word, list(choices), 3)
    return f" Did you mean {some(near)}?" if near else ""
