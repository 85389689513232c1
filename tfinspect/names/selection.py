"""Which ops a listing covers."""

import fnmatch
import re
from collections.abc import Callable, Sequence

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, count, did_you_mean
from tfinspect.graph.needs import Needs
from tfinspect.model import Operation, Output
from tfinspect.names.lookup import Names, without_ellipsis


def covered(
    names: Names,
    *,
    everything: bool = False,
    wanted: Sequence[Output | Operation] = (),
    raw: bool = False,
    function: str | None = None,
    quiet: bool = False,
) -> list[Operation]:
    """The ops to list, in stored order. By default they are those that the signature needs.

    `everything` takes all ops, `wanted` those that these outputs need, and `function` one function's body.
    `raw` leaves out the ops inside calls. A note says how many the signature left out, unless `quiet`.
    """
    stored = names.stored
    if function is not None:
        return stored.function_graph(function).operations
    needs = Needs(wanted) if wanted else None if everything else names.needs
    if needs is None:
        return stored.graph.operations if raw else stored.graph.expanded()
    ops = needs.in_stored_order(stored.graph, expand=not raw)
    left_out = (len(stored.graph.operations) if raw else stored.graph.body.expanded_size()) - len(ops)
    if left_out > 0 and not wanted and not quiet and names.signature:
        option = notes.spelled().option("everything")
        notes.note(f"Left out {count(left_out, 'op')} that '{names.signature.key}' does not need. {option} shows them.")
    return ops


def matcher(patterns: Sequence[str], regex: bool = False) -> Callable[[str], bool]:
    """A test for names. A glob matches a whole name or an ending of whole segments; plain text matches anywhere."""
    tests = []
    for pattern in patterns:
        pattern = pattern if regex else without_ellipsis(pattern)
        if regex:
            source = pattern
        elif any(mark in pattern for mark in "*?["):
            source = rf"(?:^|/){fnmatch.translate(pattern)}|{re.escape(pattern)}"
        else:
            source = re.escape(pattern)
        try:
            tests.append(re.compile(source).search)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"'{brief(pattern)}' is not a regular expression: {error}. Correct it.") from None
    return lambda name: not tests or any(test(name) for test in tests)


def narrowed(
    ops: list[Operation], patterns: Sequence[str] = (), regex: bool = False, types: Sequence[str] = (), scope: str = ""
) -> list[Operation]:
    """The ops inside `scope` that have one of `types` and match one of `patterns`. An empty filter passes all."""
    if scope:
        ops = [op for op in ops if op.name.startswith(f"{scope}/")]
    for type in types:
        if type not in (present := {op.type for op in ops}):
            notes.note(f"No listed op has the type {brief(type)}.{did_you_mean(type, present)}")
    if types:
        ops = [op for op in ops if op.type in types]
    if patterns and ops:
        matches = matcher(patterns, regex)
        ops = [op for op in ops if matches(op.name) or (":" in "".join(patterns) and matches(f"{op.name}:0"))]
        if not ops:
            notes.note(f"No listed op matches {brief(' or '.join(patterns))}.")
    return ops
