"""The nodes of loops, branches and closed calls: how each is set up to run the functions that were written for it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.bodies import GRADIENT_OF, LOWERED
from tfinspect.graph.calls import gives_results
from tfinspect.graph.compiled import MUST_COMPILE, is_compiled
from tfinspect.model import BodyKind, Graph, Operation
from tfinspect.rewrite.boxes import is_rare
from tfinspect.rewrite.functions import point_at
from tfinspect.rewrite.nodes import Writer, set_attrs
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType, base_or_float

if TYPE_CHECKING:
    from tfinspect.rewrite.emitter import Emitter

_BOOL = dtypes.named("bool")


def link(emitter: Emitter, op: Operation, node: protos.NodeDef, serial: bool) -> None:
    """With `serial`, a loop runs one iteration at a time."""
    for body in op.bodies:
        assert body.call
        if body.body.in_module:
            continue
        if body.call.attr.startswith(GRADIENT_OF):
            _declare_gradient(emitter, op, body.call.attr.removeprefix(GRADIENT_OF), body)
        else:
            point_at(node, body, emitter.function(body))
    if is_compiled(op):
        node.attr[MUST_COMPILE].b = emitter.function(op.bodies[0]).attr[MUST_COMPILE].b = True
    elif op.calls[0].kind in (BodyKind.LOOP, BodyKind.BRANCH) and node.device:
        node.op = op.type.removeprefix("Stateless")  # a tap or an uploaded constant makes any body stateful
        node.attr.pop("output_shapes", None)
        # Lowered to Switch and Merge, each op in it can go to a device that has a kernel for it.
        node.attr[LOWERED].b = not any(value.dtype and is_rare(value.dtype) for value in op.inputs)
        if node.op == "While" and serial:
            set_attrs(node, parallel_iterations=1)
        elif node.op == "If":
            node.input[0], dtype = as_predicate(op, node.input[0], op.input_type(0), emitter.writer(op.graph))
            set_attrs(node, Tcond=dtype)


def is_loop_condition(body: Graph) -> bool:
    return body.kind == BodyKind.LOOP and not gives_results(body)


def as_predicate(op: Operation, edge: str, dtype: DType | None, writer: Writer) -> tuple[str, DType]:
    """The predicate of an If or a While as one boolean, which lowering needs. The ops themselves take any tensor."""
    if not writer.device or (dtype == _BOOL and op.attrs.get(LOWERED)):
        return edge, base_or_float(dtype)
    return writer.add("ToBool", [edge], T=base_or_float(dtype)), _BOOL


def _declare_gradient(emitter: Emitter, op: Operation, function: str, gradient: Graph) -> None:
    """Give each copy of a function under a SymbolicGradient op the gradient that the model declares for it."""
    inner = [
        each for body in op.bodies for holder in body.expanded() if holder in emitter.needs for each in holder.bodies
    ]
    for body in (*op.bodies, *inner):
        if body.body.function == function:
            names = (emitter.function(each).signature.name for each in (body, gradient))
            emitter.draft.graph.library.gradient.add(function_name=next(names), gradient_func=next(names))
