"""`denied-op` and `too-large`: the limits that the caller sets on op types and on size."""

from collections.abc import Collection, Iterable, Iterator

from tfinspect.check.findings import Finding, Hit, grouped
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.calls import is_arg
from tfinspect.graph.modules import in_module
from tfinspect.model import Operation
from tfinspect.notes import spelled
from tfinspect.run.opened import Opened


def denied_findings(
    ops: Iterable[Operation], stored: StoredModel, denied: Collection[str], permitted: Collection[str] | None
) -> Iterator[Finding]:
    """`permitted` is None if every type that is not denied may be used."""
    ops = [op for op in ops if not is_arg(op) and not stored.library.is_function(op.type)]
    remedy = "Replace the op, or change the list"
    yield from grouped("denied-op", (Hit(op, f"{op.type} is denied", remedy) for op in ops if op.type in denied))
    if permitted is not None:
        unlisted = (op for op in ops if op.type not in permitted and op.type not in denied and not in_module(op))
        hits = (Hit(op, f"{op.type} is not among the permitted ops", remedy) for op in unlisted)
        yield from grouped("denied-op", hits)


def size_findings(opened: Opened, max_params: int) -> Iterator[Finding]:
    if (total := opened.parameters()) > max_params:
        remedy = f"Shrink it, or raise {spelled().name('max_params')}"
        yield Finding("too-large", None, f"It has {total:,} parameters, over the {max_params:,} promised. {remedy}.")
