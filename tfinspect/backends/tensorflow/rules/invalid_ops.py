"""Ops that TensorFlow refuses to load.

`invalid-op`, `removed-op` and `type-mismatch` follow from the op definitions. Shape inference finds `shape-conflict`,
`stale-shape`, and more of `invalid-op`.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence

from tfinspect.backends.base import Shapes
from tfinspect.backends.findings import EXPORT_AGAIN, Finding, Hit, grouped
from tfinspect.backends.tensorflow.definitions.registry import Registry
from tfinspect.backends.tensorflow.reader.bodies import node_of
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.base.text import count, some
from tfinspect.graph.calls import Place, place
from tfinspect.graph.coverage import Coverage
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import BodyKind, Graph, Operation

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")
_FREEZE_AGAIN = "Freezing leaves such ops: freeze an inference graph instead"


def validity_findings(ops: Sequence[Operation], coverage: Coverage, stored: TensorFlowModel) -> Iterator[Finding]:
    malformed = [hit for op in ops for hit in (*_against_definition(op, stored), *_bad_name(op, stored))]
    yield from grouped("invalid-op", [*malformed, *(hit for graph in coverage.graphs for hit in _cycles(graph))])
    yield from grouped("removed-op", (hit for op in ops for hit in _removed(op, stored)))


def definition_findings(ops: Sequence[Operation], stored: TensorFlowModel) -> Iterator[Finding]:
    """Of `validity_findings`, those about ops that do not fit the definitions of their types."""
    yield from grouped("invalid-op", (hit for op in ops for hit in _against_definition(op, stored)))
    yield from grouped("removed-op", (hit for op in ops for hit in _removed(op, stored)))


def cycle_findings(graphs: Iterable[Graph], among: Container[Operation]) -> Iterator[Finding]:
    """Of `validity_findings`, those about cycles through some ops."""
    yield from grouped("invalid-op", (hit for graph in graphs for hit in _cycles(graph) if hit.op in among))


def type_findings(op: Operation, stored: TensorFlowModel) -> Iterator[Finding]:
    for slot, (value, wanted) in enumerate(zip(op.inputs, op.layout.input_types, strict=False)):
        given = value.dtype
        if wanted and given and wanted not in (given, given.base) and stored.library.is_defined(value.op.type):
            frozen = wanted.base == given or wanted == "resource"
            remedy = _FREEZE_AGAIN if frozen else "Insert a Cast, or export again"
            message = f"{op.type} takes {wanted} at input {slot}, but {value.name} is {given}. {remedy}."
            yield Finding("type-mismatch", op.name, message)
    for name in disallowed_types(op, stored.registry):
        message = f"{op.type} does not take {op.attrs[name]} as its {name}. Cast to a dtype that it takes."
        yield Finding("type-mismatch", op.name, message)


def shape_findings(shapes: Shapes, reported: set[Place], stored: TensorFlowModel) -> Iterator[Finding]:
    """`reported` holds the places of the ops that already have an error, and gains those found here."""
    for op, complaint in shapes.failures.items():
        # A branch may be meant for other shapes than its caller has, and an unknown op's dtypes are only guesses.
        if place(op) in reported or _is_in_branch(op) or is_invalid(op, stored):
            continue
        if all(value.dtype and value.op.registered for value in op.inputs):
            reported.add(place(op))
            about_shapes = "input shapes" in complaint
            remedy = "Correct the shapes upstream, and export again" if about_shapes else EXPORT_AGAIN
            yield Finding("shape-conflict" if about_shapes else "invalid-op", op.name, f"{complaint}. {remedy}.")
    for output, how in shapes.stale.items():
        if not _is_in_branch(output.op):
            message = f"For output {output.index}, {how}. Remove the _output_shapes attributes, or export again."
            yield Finding("stale-shape", output.op.name, message)


def is_invalid(op: Operation, stored: TensorFlowModel) -> bool:
    """Whether an op does not fit the definition of its type, or that type was removed."""
    return any(_against_definition(op, stored)) or any(_removed(op, stored))


def disallowed_types(op: Operation, registry: Registry) -> list[str]:
    """The names of the attributes in which an op has a dtype that its type does not take."""
    definition, own = registry.runnable.get(op.type), node_of(op).attr
    allowed = [(attr.name, attr.allowed_values.list.type) for attr in definition.attr] if definition else []
    return [name for name, types in allowed if types and name in own and own[name].type not in (0, *types)]


def _against_definition(op: Operation, stored: TensorFlowModel) -> Iterator[Hit]:
    if op.type not in stored.registry.runnable:
        return
    attrs, expected = op.attrs, len(op.layout.input_types)
    if lacking := [name for name in stored.registry.required_attrs(op.type) if name not in attrs]:
        yield Hit(op, f"{op.type} lacks the attribute {some(lacking)}", EXPORT_AGAIN)
    elif op.num_inputs != expected:
        yield Hit(op, f"{op.type} takes {count(expected, 'input')}, but has {op.num_inputs}", EXPORT_AGAIN)


def _bad_name(op: Operation, stored: TensorFlowModel) -> Iterator[Hit]:
    if op.graph is stored.graph and not _VALID_NAME.fullmatch(op.name.removeprefix("_")):
        yield Hit(op, "TensorFlow rejects its name", "Use letters, digits, and _ . / - only")


def _cycles(graph: Graph) -> Iterator[Hit]:
    done: set[Operation] = set()
    for op in dependency_order(graph.operations):
        earlier = [*(value.op for value in op.inputs if value.op.type not in BACK_EDGES), *op.control_inputs]
        if any(other.exists and other not in done for other in earlier):
            yield Hit(op, "It depends on itself, in a cycle that is no loop", "Remove an edge of the cycle")
        done.add(op)


def _removed(op: Operation, stored: TensorFlowModel) -> Iterator[Hit]:
    removal = stored.registry.removal(op.type)
    if removal and removal.version <= stored.producer:
        cause = f"{op.type} was removed at graph version {removal.version}, and this graph is version {stored.producer}"
        yield Hit(op, cause, removal.advice.rstrip(".") or "Replace the op")


def _is_in_branch(op: Operation) -> bool:
    return any(graph.kind == BodyKind.BRANCH for graph in op.graph.lineage())
