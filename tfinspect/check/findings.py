"""The rules of `check`, and what they report."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tfinspect.model import Operation
from tfinspect.text import count

_ERRORS = """
    unsafe-op dangling-input duplicate-name type-mismatch shape-conflict invalid-op removed-op missing-weights
    missing-asset unrestored-variable non-finite-weight io-changed denied-op too-large unreadable
"""
_WARNINGS = "unknown-op unknown-attr device-pin stale-shape no-signature training-op"
_MOST_APART = 4
LEVELS = dict.fromkeys(_ERRORS.split(), "error") | dict.fromkeys(_WARNINGS.split(), "warning")


class Finding(NamedTuple):
    rule: str
    op: str | None
    message: str  # the cause, then the remedy
    model: str = ""
    tags: tuple[str, ...] = ()

    @property
    def level(self) -> str:
        return LEVELS[self.rule]


def grouped(rule: str, hits: Iterable[tuple[Operation, str, str]]) -> Iterator[Finding]:
    """Findings from ops with their causes and remedies. Where many ops share both, the first stands for all."""
    groups: dict[tuple[str, str], list[Operation]] = {}
    for op, cause, remedy in hits:
        groups.setdefault((cause, remedy), []).append(op)
    for (cause, remedy), ops in groups.items():
        others = f" (and {count(len(ops) - 1, 'more op')} like it)" if len(ops) > _MOST_APART else ""
        yield from (Finding(rule, op.name, f"{cause}{others}. {remedy}.") for op in (ops[:1] if others else ops))
