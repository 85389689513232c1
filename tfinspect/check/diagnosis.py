"""Why a run failed, where a rule of `check` knows."""

from collections.abc import Iterator

from tfinspect.check.findings import Finding
from tfinspect.check.rules import invalid_ops, loading, other_platform, shape_conflicts, type_mismatch, unfilled
from tfinspect.errors import Error, RunError
from tfinspect.graph.calls import is_arg, origin
from tfinspect.model import Operation
from tfinspect.run.failed import FailedRunError, Failure, Fault
from tfinspect.run.opened import Opened

_MOST_SHOWN = 3


def diagnosed(opened: Opened, error: FailedRunError) -> RunError:
    """The error with the findings that explain it in place of its advice. If there are none, the error itself."""
    try:
        found = list(dict.fromkeys(_findings(opened, error.failure)))
    except Error:  # the failure matters more than its diagnosis
        return error
    if not found:
        return error
    lines = [f"  {each.rule}{f' at {each.op}' if each.op else ''}: {each.message}" for each in found[:_MOST_SHOWN]]
    return RunError(f"{error.failure.cause} The model is at fault:", *lines)


def _findings(opened: Opened, failure: Failure) -> Iterator[Finding]:
    """Each rule is asked only about the kind of failure that it can cause, and about the op that failed."""
    stored = opened.stored
    suspects = [
        op for op in ([failure.op] if failure.op else failure.ops) if op.graph.root is stored.graph and not is_arg(op)
    ]
    if failure.fault == Fault.VERSION:
        yield from loading.version_findings(opened)
    elif failure.fault == Fault.EMPTY:
        read = {origin(value).op.name for op in suspects for value in op.inputs}
        yield from (finding for finding in unfilled.table_findings(opened) if finding.op in read)
    elif failure.fault in (Fault.NO_KERNEL, Fault.SHAPES, Fault.OTHER):
        found = list(_malformed(opened, suspects, failure))
        if not found and failure.fault == Fault.NO_KERNEL:
            found += other_platform.platform_findings(opened, suspects)
        if not found and failure.fault == Fault.SHAPES and failure.op and not failure.fed_inside:
            conflicts = shape_conflicts.shape_findings(opened.shapes(), set(), stored)
            found += (each for each in conflicts if each.op == failure.op.name and each.rule == "shape-conflict")
        yield from found


def _malformed(opened: Opened, suspects: list[Operation], failure: Failure) -> Iterator[Finding]:
    stored = opened.stored
    yield from invalid_ops.definition_findings(suspects, stored)
    if not failure.op:
        yield from invalid_ops.cycle_findings(dict.fromkeys(op.graph for op in suspects), set(suspects))
    for op in suspects:
        # A run mends the ops that still expect a variable after freezing, so those are not why it failed.
        if not any(wanted and (wanted.is_ref or wanted.is_handle) for wanted in op.layout.input_types):
            yield from type_mismatch.type_findings(op, stored)
