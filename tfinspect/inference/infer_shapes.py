"""Shapes, from TensorFlow's own shape functions. A bad op costs only the shapes that depend on it."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from tfinspect import notes
from tfinspect.engine.client import Engine, TensorFlowError
from tfinspect.engine.messages import Inferred, InferSteps, InferWhole
from tfinspect.errors import LimitError
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.modules import is_open_module
from tfinspect.graph.needs import Needs
from tfinspect.graph.order import dependency_order
from tfinspect.inference.remembered import remembered
from tfinspect.model import Graph, Operation, Output
from tfinspect.rewrite.shape_steps import ShapeSteps
from tfinspect.rewrite.whole_graph import whole_graph
from tfinspect.tensors.shapes import Shape, shape_text

if TYPE_CHECKING:
    from tfinspect.formats.tflite.stored import LiteModel

_SECONDS = 60  # and one more for each thousand ops


class Shapes(NamedTuple):
    """What inference found under one root graph."""

    by_op: Mapping[Operation, tuple[Shape, ...]]
    failures: Mapping[Operation, str]  # the ops that TensorFlow rejects, and why
    stale: Mapping[Output, str]  # the stored shapes that inference contradicts, and how

    def of(self, output: Output) -> Shape:
        shapes = self.by_op.get(output.op, ())
        return shapes[output.index] if output.index < len(shapes) else None


def infer(
    stored: StoredModel,
    engine: Engine,
    root: Graph,
    given: Mapping[Output, Shape] | None = None,
    among: Sequence[Operation] | None = None,
    is_scratch: bool = False,
) -> Shapes:
    """The shapes of every output under `root`, or of the ops `among`, which are in dependency order.

    `given` replaces some shapes, and what follows them is inferred anew. The cache keeps nothing of a scratch model.
    """
    if stored.kind == "tflite":
        from tfinspect.inference.lite_shapes import lite_shapes

        return Shapes(lite_shapes(cast("LiteModel", stored), engine, root, given or {}), {}, {})
    seconds = _SECONDS + len(root.operations) / 1000
    slow = "Shape inference took too long: it is computing a large constant. List without shapes, with ls."
    with notes.progress("Inferring shapes"):
        is_whole = root is stored.graph and not given and among is None
        if is_whole and (graph_def := whole_graph(stored)) is not None:  # the fast way
            whole = partial(_at_once, engine, root, graph_def, (seconds, slow))
            if (found := remembered(graph_def, stored, engine, whole)) is not None:
                return Shapes(dict(zip(root.operations, found, strict=True)), {}, {})
        try:
            ops, expand = dependency_order(root.expanded()) if among is None else among, True
        except LimitError:
            ops, expand = root.operations, False
        known = dict(given or {})
        is_kept = root is stored.graph and not is_scratch  # expressions and uncalled functions would crowd the cache
        stepwise = partial(_stepwise, stored, engine, ops, expand, known, (seconds, slow), is_kept)
        shapes = stepwise()
        for module in filter(is_open_module, ops) if given and expand else ():
            from tfinspect.inference.module_shapes import refined

            if inner := refined(module, shapes.by_op):
                known |= inner
                shapes = stepwise()
        return shapes


def _at_once(engine: Engine, root: Graph, graph_def: bytes, limit: tuple[float, str]) -> list[tuple[Shape, ...]] | None:
    """None if some op is bad."""
    try:
        with engine.time_limit(*limit):
            return engine.ask(InferWhole(graph_def, root.body.names), meanwhile=lambda: (root.layouts, root.readers))
    except TensorFlowError:
        return None


def _stepwise(
    stored: StoredModel,
    engine: Engine,
    ops: Sequence[Operation],
    expand: bool,
    given: Mapping[Output, Shape],
    limit: tuple[float, str],
    is_kept: bool,
) -> Shapes:
    """Infer one op at a time. If some fail, try again without the stored shapes upstream of them."""

    def attempt(distrusted: Collection[Operation]) -> tuple[ShapeSteps, Inferred]:
        prepared = ShapeSteps(stored, ops, given, distrusted, expand)
        message = InferSteps(prepared.header, prepared.steps, prepared.loops)

        def ask() -> tuple[Any, ...]:
            with engine.time_limit(*limit):
                return tuple(engine.ask(message))

        return prepared, Inferred(*(remembered(message, stored, engine, ask) if is_kept else ask()))

    prepared, result = attempt(())
    failures = prepared.failures(result)
    stale = {
        prepared.output_at(slot): (
            f"its stored shape is {shape_text(hint)}, but inference gives {shape_text(result.shapes[slot])}"
        )
        for slot, hint in result.contradicted.items()
    }
    if failures and prepared.hinted:  # a stored shape that nothing contradicts may still be what trips a later op
        suspects = Needs(failures).ops.keys() & prepared.hinted if expand else prepared.hinted
        retry = attempt(suspects) if suspects else None
        if retry and (cured := failures.keys() - (remaining := retry[0].failures(retry[1])).keys()):
            for op in filter(cured.__contains__, failures):
                stale[Output(op, 0)] = (
                    f"the stored shapes of its inputs do not fit it: {_without_node_text(failures[op])}"
                )
            (prepared, result), failures = retry, remaining
    by_op = {op: tuple(result.shapes[first : first + op.num_outputs]) for op, first in prepared.first_slots.items()}
    return Shapes(by_op, {op: _without_node_text(message) for op, message in failures.items()}, stale)


def _without_node_text(message: str) -> str:
    """TensorFlow's complaint, without the description of a node that only the engine knows."""
    message = re.sub(r"^\d+ errors while building NodeDef .*?>:\n", "", message, flags=re.S)
    message = re.sub(r" for '\{\{node .*?' with input shapes:", " Its input shapes:", message, flags=re.S)
    message = re.sub(
        r"(;| in)? NodeDef: .*|; Op<.*| while building NodeDef .*| and with computed input.*", "", message, flags=re.S
    )
    message = re.sub(r"([^.]) Its input shapes", r"\1. Its input shapes", message)
    return " ".join(message.split()).rstrip(".")
