"""`shape-conflict` and `stale-shape`: what shape inference rejects. Its other complaints are `invalid-op`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tfinspect.check.findings import EXPORT_AGAIN, Finding
from tfinspect.check.rules.invalid_ops import is_invalid
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.calls import Place, place
from tfinspect.model import BodyKind, Operation

if TYPE_CHECKING:
    from tfinspect.inference.infer_shapes import Shapes


def shape_findings(shapes: "Shapes", reported: set[Place], stored: StoredModel) -> Iterator[Finding]:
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


def _is_in_branch(op: Operation) -> bool:
    return any(graph.kind == BodyKind.BRANCH for graph in op.graph.lineage())
