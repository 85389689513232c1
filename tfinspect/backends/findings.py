"""The names and levels of the rules, and what a rule reports."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfinspect.base.text import count
from tfinspect.model import Operation

_ERRORS = """
    unsafe-op dangling-input duplicate-name type-mismatch shape-conflict invalid-op removed-op missing-weights
    missing-asset unrestored-variable non-finite-weight io-changed denied-op too-large unreadable
    unfed-input unfilled-table unfilled-iterator invalid-asset too-new invalid-text unsafe-layer
    unsupported-op too-much-memory other-values
"""
_WARNINGS = """
    unknown-op unknown-attr device-pin stale-shape no-signature training-op odd-tags other-platform cpu-fallback
"""
_MOST_LISTED = 4  # more ops than this with one cause become one finding
EXPORT_AGAIN = "Export the model again"
LEVELS = dict.fromkeys(_ERRORS.split(), "error") | dict.fromkeys(_WARNINGS.split(), "warning")


class Hit(NamedTuple):
    """An op that breaks a rule. Neither sentence ends in a full stop."""

    op: Operation
    cause: str
    remedy: str


class Finding(NamedTuple):
    """One problem. `op` is the name of the op at fault, or None if it is the model as a whole."""

    rule: str
    op: str | None
    message: str  # the cause, then the remedy
    model: str = ""
    tags: tuple[str, ...] = ()
    runtime: str | None = None  # if one was asked

    @property
    def level(self) -> str:
        """Either "error" or "warning"."""
        return LEVELS[self.rule]


def grouped(rule: str, hits: Iterable[Hit]) -> Iterator[Finding]:
    """A finding for each hit. Where many have the same cause and remedy, the first stands for all."""
    groups: dict[tuple[str, str], list[Operation]] = {}
    for op, cause, remedy in hits:
        groups.setdefault((cause, remedy), []).append(op)
    for (cause, remedy), ops in groups.items():
        others = f" (and {count(len(ops) - 1, 'more op')} like it)" if len(ops) > _MOST_LISTED else ""
        yield from (Finding(rule, op.name, f"{cause}{others}. {remedy}.") for op in (ops[:1] if others else ops))
