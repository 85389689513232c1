"""`invalid-op` and `removed-op`: ops that TensorFlow refuses to load, as far as that shows without asking it."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence

from tfinspect.check.coverage import Coverage
from tfinspect.check.findings import EXPORT_AGAIN, Finding, Hit, grouped
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import Graph, Operation
from tfinspect.text import count, some

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")


def validity_findings(ops: Sequence[Operation], coverage: Coverage) -> Iterator[Finding]:
    stored = coverage.stored
    malformed = [hit for op in ops for hit in (*_against_definition(op, stored), *_bad_name(op, stored))]
    yield from grouped("invalid-op", [*malformed, *(hit for graph in coverage.graphs for hit in _cycles(graph))])
    yield from grouped("removed-op", (hit for op in ops for hit in _removed(op, stored)))


def definition_findings(ops: Sequence[Operation], stored: StoredModel) -> Iterator[Finding]:
    """Of `validity_findings`, those about ops that do not fit the definitions of their types."""
    yield from grouped("invalid-op", (hit for op in ops for hit in _against_definition(op, stored)))
    yield from grouped("removed-op", (hit for op in ops for hit in _removed(op, stored)))


def cycle_findings(graphs: Iterable[Graph], among: Container[Operation]) -> Iterator[Finding]:
    """Of `validity_findings`, those about cycles through some ops."""
    yield from grouped("invalid-op", (hit for graph in graphs for hit in _cycles(graph) if hit.op in among))


def is_invalid(op: Operation, stored: StoredModel) -> bool:
    """Whether an op does not fit the definition of its type, or that type was removed."""
    return any(_against_definition(op, stored)) or any(_removed(op, stored))


def _against_definition(op: Operation, stored: StoredModel) -> Iterator[Hit]:
    if op.type not in stored.registry.runnable:
        return
    attrs, expected = op.attrs, len(op.layout.input_types)
    if lacking := [name for name in stored.registry.required_attrs(op.type) if name not in attrs]:
        yield Hit(op, f"{op.type} lacks the attribute {some(lacking)}", EXPORT_AGAIN)
    elif op.num_inputs != expected:
        yield Hit(op, f"{op.type} takes {count(expected, 'input')}, but has {op.num_inputs}", EXPORT_AGAIN)


def _bad_name(op: Operation, stored: StoredModel) -> Iterator[Hit]:
    if op.graph is stored.graph and not _VALID_NAME.fullmatch(op.name.removeprefix("_")):
        yield Hit(op, "TensorFlow rejects its name", "Use letters, digits, and _ . / - only")


def _cycles(graph: Graph) -> Iterator[Hit]:
    done: set[Operation] = set()
    for op in dependency_order(graph.operations):
        earlier = [*(value.op for value in op.inputs if value.op.type not in BACK_EDGES), *op.control_inputs]
        if any(other.exists and other not in done for other in earlier):
            yield Hit(op, "It depends on itself, in a cycle that is no loop", "Remove an edge of the cycle")
        done.add(op)


def _removed(op: Operation, stored: StoredModel) -> Iterator[Hit]:
    removal = stored.registry.removal(op.type)
    if removal and removal.version <= stored.producer:
        cause = f"{op.type} was removed at graph version {removal.version}, and this graph is version {stored.producer}"
        yield Hit(op, cause, removal.advice.rstrip(".") or "Replace the op")
