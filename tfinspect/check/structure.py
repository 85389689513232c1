"""The rules about ops and edges. Only `shape_findings` needs TensorFlow."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tfinspect.check.coverage import Coverage
from tfinspect.check.findings import Finding, grouped
from tfinspect.formats.definitions.providers import provider_of
from tfinspect.formats.tensorflow.bodies import node_of
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.calls import is_arg
from tfinspect.graph.order import dependency_order
from tfinspect.graph.pins import is_foreign_pin
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import Body, BodyKind, Graph, Operation
from tfinspect.rewrite.repairs import Repairer
from tfinspect.text import count, some

if TYPE_CHECKING:
    from tfinspect.inference.infer_shapes import Shapes

_AGAIN = "Export the model again"
_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*")
Hits = Iterator[tuple[Operation, str, str]]


def static_findings(coverage: Coverage) -> Iterator[Finding]:
    stored, ops = coverage.stored, [op for op in coverage.ops if not is_arg(op)]
    for graph in coverage.graphs:
        yield from _edges(graph)
    for op in ops:
        yield from _types(op, stored)
    yield from grouped("invalid-op", _invalid(ops, coverage))
    yield from grouped("removed-op", _removed(ops, stored))
    unknown = (op for op in ops if not op.registered)
    remedy = "Load its library with --op-library, and ship that library with the model"
    yield from grouped(
        "unknown-op",
        ((op, f"This TensorFlow does not know {op.type}: {provider_of(op.type)}", remedy) for op in unknown),
    )
    repairer, remedy = Repairer(stored.registry), "Upgrade TensorFlow to the version that wrote the model"
    attrs = ((op, name) for op in ops for name in repairer.unknown_attrs(op))
    yield from grouped(
        "unknown-attr", ((op, f"This TensorFlow's {op.type} has no attribute '{n}'", remedy) for op, n in attrs)
    )
    pinned, remedy = (op for op in ops if op.device and is_foreign_pin(op.device)), "Export with clear_devices=True"
    yield from grouped(
        "device-pin", ((op, f"It is pinned to {op.device}, which a server may lack", remedy) for op in pinned)
    )


def shape_findings(shapes: "Shapes", reported: set[tuple[Body, int]], stored: StoredModel) -> Iterator[Finding]:
    """`reported` holds the places of the ops that already have an error, and gains those found here."""
    for op, complaint in shapes.failures.items():
        # A branch may be meant for other shapes than its caller has, and an unknown op's dtypes are only guesses.
        if (op.graph.body, op.position) in reported or _is_in_branch(op) or _is_invalid(op, stored):
            continue
        if all(value.dtype and value.op.registered for value in op.inputs):
            reported.add((op.graph.body, op.position))
            about_shapes = "input shapes" in complaint
            remedy = "Correct the shapes upstream, and export again" if about_shapes else _AGAIN
            yield Finding("shape-conflict" if about_shapes else "invalid-op", op.name, f"{complaint}. {remedy}.")
    for output, how in shapes.stale.items():
        if not _is_in_branch(output.op):
            message = f"For output {output.index}, {how}. Remove the _output_shapes attributes, or export again."
            yield Finding("stale-shape", output.op.name, message)


def _is_in_branch(op: Operation) -> bool:
    return any(graph.kind == BodyKind.BRANCH for graph in op.graph.lineage())


def _is_invalid(op: Operation, stored: StoredModel) -> bool:
    return any(_misfit(op, stored)) or any(_removed([op], stored))


def _misfit(op: Operation, stored: StoredModel) -> Hits:
    definition = stored.registry.runnable.get(op.type)
    required = [attr.name for attr in definition.attr if not attr.HasField("default_value")] if definition else []
    if lacking := [name for name in required if name not in node_of(op).attr]:
        yield op, f"{op.type} lacks the attribute {some(lacking)}", _AGAIN
    elif definition and op.num_inputs != len(op.layout.input_types):
        yield op, f"{op.type} takes {count(len(op.layout.input_types), 'input')}, but has {op.num_inputs}", _AGAIN


def _edges(graph: Graph) -> Iterator[Finding]:
    for name, times in Counter(graph.body.names).items():
        if times > 1:
            message = f"{times} ops have this name, so edges to it are ambiguous. Rename all but one."
            yield Finding("duplicate-name", graph.prefix + name, message)
    for op in graph.operations:
        absent = [value.name for value in op.inputs if not value.exists]
        absent += [f"^{other.name}" for other in op.control_inputs if not other.exists]
        if absent:
            message = f"It reads {some(absent)}, which the graph lacks. Restore what was cut out, or remove the edge."
            yield Finding("dangling-input", op.name, message)
        for call in op.calls:
            if call.kind != BodyKind.OTHER and call.body() is None:
                message = f"It calls the function {call.function}, which the file lacks. {_AGAIN}, with its library."
                yield Finding("dangling-input", op.name, message)
    if absent := [value.name for value in graph.results if not value.exists]:
        message = f"The function {graph.body.function} returns {some(absent)}, which it lacks. {_AGAIN}."
        yield Finding("dangling-input", graph.prefix.rstrip("/"), message)


def _types(op: Operation, stored: StoredModel) -> Iterator[Finding]:
    for slot, (value, wanted) in enumerate(zip(op.inputs, op.layout.input_types, strict=False)):
        given = value.dtype
        if wanted and given and wanted not in (given, given.base) and stored.library.definition(value.op.type):
            frozen = wanted.base == given or wanted == "resource"
            remedy = (
                "Freezing leaves such ops: freeze an inference graph instead"
                if frozen
                else "Insert a Cast, or export again"
            )
            message = f"{op.type} takes {wanted} at input {slot}, but {value.name} is {given}. {remedy}."
            yield Finding("type-mismatch", op.name, message)
    definition = stored.registry.runnable.get(op.type)
    for attr in definition.attr if definition else ():
        allowed, value = attr.allowed_values.list.type, node_of(op).attr.get(attr.name)
        if allowed and value and value.type and value.type not in allowed:
            message = (
                f"{op.type} does not take {op.attrs[attr.name]} as its {attr.name}. Cast to a dtype that it takes."
            )
            yield Finding("type-mismatch", op.name, message)


def _invalid(ops: Iterable[Operation], coverage: Coverage) -> Hits:
    for op in ops:
        yield from _misfit(op, coverage.stored)
        if op.graph is coverage.stored.graph and not _VALID_NAME.fullmatch(op.name.removeprefix("_")):
            yield op, "TensorFlow rejects its name", "Use letters, digits, and _ . / - only"
    for graph in coverage.graphs:
        done: set[Operation] = set()
        for op in dependency_order(graph.operations):
            earlier = [*(value.op for value in op.inputs if value.op.type not in BACK_EDGES), *op.control_inputs]
            if any(other.exists and other not in done for other in earlier):
                yield op, "It depends on itself, in a cycle that is no loop", "Remove an edge of the cycle"
            done.add(op)


def _removed(ops: Iterable[Operation], stored: StoredModel) -> Hits:
    for op in ops:
        definition = stored.registry.runnable.get(op.type)
        if definition and 0 < (version := definition.deprecation.version) <= stored.producer:
            cause = f"{op.type} was removed at graph version {version}, and this graph is version {stored.producer}"
            yield op, cause, definition.deprecation.explanation.rstrip(".") or "Replace the op"
