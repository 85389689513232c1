"""Explaining a failed run with the rules of `check`."""

from collections.abc import Iterator

from tfinspect.backends.findings import Finding
from tfinspect.backends.tensorflow.rules import invalid_ops, loading, portability, serving
from tfinspect.backends.tensorflow.rules.subject import Subject
from tfinspect.backends.tensorflow.sessions.failures import FailedRunError, Failure, Fault
from tfinspect.base.errors import Error, RunError
from tfinspect.graph.calls import is_arg, origin
from tfinspect.model import Operation

_MOST_SHOWN = 3


def diagnosed(subject: Subject, error: FailedRunError) -> RunError:
    """The error with the findings that explain it in place of its advice. If there are none, the error itself."""
    try:
        found = list(dict.fromkeys(_findings(subject, error.failure)))
    except Error:  # the failure matters more than its diagnosis
        return error
    if not found:
        return error
    lines = [f"  {each.rule}{f' at {each.op}' if each.op else ''}: {each.message}" for each in found[:_MOST_SHOWN]]
    return RunError(f"{error.failure.cause} The model is at fault:", *lines)


def _findings(subject: Subject, failure: Failure) -> Iterator[Finding]:
    """Each rule is asked only about the kind of failure that it can cause, and about the op that failed."""
    stored = subject.stored
    ops = [failure.op] if failure.op else failure.ops
    suspects = [op for op in ops if op.graph.root is stored.graph and not is_arg(op)]
    if failure.fault == Fault.VERSION:
        yield from loading.version_findings(subject)
    elif failure.fault == Fault.EMPTY:
        read = {origin(value).op.name for op in suspects for value in op.inputs}
        yield from (finding for finding in serving.table_findings(subject) if finding.op in read)
    elif failure.fault in (Fault.NO_KERNEL, Fault.SHAPES, Fault.OTHER):
        found = list(_malformed(subject, suspects, failure))
        if not found and failure.fault == Fault.NO_KERNEL:
            found += portability.platform_findings(subject, suspects)
        if not found and failure.fault == Fault.SHAPES and failure.op and not failure.fed_inside:
            conflicts = invalid_ops.shape_findings(subject.shapes(stored.graph), set(), stored)
            found += (each for each in conflicts if each.op == failure.op.name and each.rule == "shape-conflict")
        yield from found


def _malformed(subject: Subject, suspects: list[Operation], failure: Failure) -> Iterator[Finding]:
    stored = subject.stored
    yield from invalid_ops.definition_findings(suspects, stored)
    if not failure.op:
        yield from invalid_ops.cycle_findings(dict.fromkeys(op.graph for op in suspects), set(suspects))
    for op in suspects:
        # A run repairs the ops that still expect a variable after freezing, so those are not why it failed.
        if not any(wanted and (wanted.is_ref or wanted.is_handle) for wanted in op.layout.input_types):
            yield from invalid_ops.type_findings(op, stored)
