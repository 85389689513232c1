"""Shapes, from TensorFlow's own shape functions. A bad op costs only the shapes that depend on it."""

import copy
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from tfinspect.backends.base import Shapes
from tfinspect.backends.tensorflow.definitions.tensor_protos import set_shape, shape_from
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.engine.messages import Inferred
from tfinspect.backends.tensorflow.engine.worker import Worker
from tfinspect.backends.tensorflow.inference.remembered import remembered
from tfinspect.backends.tensorflow.reader.bodies import node_of
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.safety import hazards
from tfinspect.backends.tensorflow.seen import mark_seen
from tfinspect.base import notes
from tfinspect.base.errors import LimitError
from tfinspect.graph.modules import MODULE, is_open_module, region_around
from tfinspect.graph.needs import Needs
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import Graph, Operation, Output
from tfinspect.process.client import WorkerError
from tfinspect.tensors.shapes import Shape, elements, shape_text

_SECONDS = 60  # and one more for each thousand ops
_LARGEST_UNSTORED = 1 << 22  # elements of a constant that TensorFlow would have to build from its last value


def infer(
    stored: TensorFlowModel,
    engine: Engine,
    root: Graph,
    given: Mapping[Output, Shape],
    among: Sequence[Operation] | None = None,
    is_scratch: bool = False,
) -> Shapes:
    """The shapes of every output under `root`, or of the ops `among`, which are in dependency order.

    `given` replaces some shapes, and those downstream are inferred again. The shapes of a scratch model are not cached.
    """
    seconds = _SECONDS + len(root.operations) / 1000
    slow = "Shape inference took too long: it is computing a large constant. List without shapes, with ls."
    with notes.progress("Inferring shapes"):
        is_cached = root is stored.graph and not is_scratch  # expressions and uncalled functions would crowd the cache
        if is_cached and not given and among is None:
            mark_seen(stored.source or (stored.folder if stored.kind == "savedmodel" else stored.path))
        if is_cached and (graph_def := _whole_graph(stored, given)) is not None:
            whole = partial(_at_once, engine, root, graph_def, (seconds, slow))
            if (found := remembered(graph_def, stored, engine, whole)) is not None:
                return Shapes(dict(zip(root.operations, found, strict=True)), {}, {})
        try:
            ops, expand = dependency_order(root.expanded()) if among is None else among, True
        except LimitError:
            ops, expand = root.operations, False
        known = dict(given)
        stepwise = partial(_stepwise, stored, engine, ops, expand, known, (seconds, slow), is_cached)
        shapes = stepwise()
        for module in filter(is_open_module, ops) if given and expand else ():
            if inner := _refined(module, shapes.by_op):
                known |= inner
                shapes = stepwise()
        return shapes


def _whole_graph(stored: TensorFlowModel, given: Mapping[Output, Shape]) -> bytes | None:
    """The stored GraphDef with its inputs' shapes `given`, to infer in one import, which is the fast way.

    None if it has calls, loops, ops that must not be folded, or stored shapes that the given ones would outdate.
    """
    types = set(stored.graph.body.types)
    if stored.library.functions or types & BACK_EDGES or not types <= stored.registry.runnable.keys():
        return None
    if MODULE in types or not all(map(stored.registry.is_stateful, types & hazards.EFFECTS.keys())):
        return None
    if any(_is_huge_and_unstored(op) for op in stored.graph.operations if op.type == "Const"):
        return None
    if not given:
        return stored.graph_def.SerializeToString(deterministic=True)
    if not all(
        shape and output.op.type == "Placeholder" and output.op.graph is stored.graph for output, shape in given.items()
    ):
        return None
    if any("_output_shapes" in node.attr for node in stored.graph_def.node):
        return None
    resized, shapes = copy.deepcopy(stored.graph_def), {output.op.name: shape for output, shape in given.items()}
    for node in resized.node:
        if node.name in shapes:
            set_shape(node.attr["shape"].shape, shapes[node.name])
    return resized.SerializeToString(deterministic=True)


def _is_huge_and_unstored(constant: Operation) -> bool:
    value = node_of(constant).attr.get("value")
    if not value or not value.tensor.tensor_shape.dim or value.tensor.tensor_content:
        return False
    return (elements(shape_from(value.tensor.tensor_shape)) or 0) > _LARGEST_UNSTORED


def _at_once(engine: Engine, root: Graph, graph_def: bytes, limit: tuple[float, str]) -> list[tuple[Shape, ...]] | None:
    """None if some op is bad."""
    try:
        with engine.time_limit(*limit):
            return engine.call_during(
                lambda: (root.layouts, root.readers), Worker.infer_whole, graph_def, root.body.names
            )
    except WorkerError:
        return None


def _stepwise(
    stored: TensorFlowModel,
    engine: Engine,
    ops: Sequence[Operation],
    expand: bool,
    given: Mapping[Output, Shape],
    limit: tuple[float, str],
    is_cached: bool,
) -> Shapes:
    """Infer one op at a time. If some fail, try again without the stored shapes upstream of them."""
    from tfinspect.backends.tensorflow.rewrite.shape_steps import ShapeSteps

    def attempt(distrusted: Collection[Operation]) -> tuple[ShapeSteps, Inferred]:
        prepared = ShapeSteps(stored, ops, given, distrusted, expand)
        question = (prepared.header, prepared.steps, prepared.loops)

        def ask() -> tuple[Any, ...]:
            with engine.time_limit(*limit):
                return tuple(engine.call(Worker.infer_steps, *question))

        return prepared, Inferred(*(remembered(question, stored, engine, ask) if is_cached else ask()))

    prepared, result = attempt(())
    failures = prepared.failures(result)
    stale = {
        prepared.output_at(slot): (
            f"its stored shape is {shape_text(hint)}, but inference gives {shape_text(result.shapes[slot])}"
        )
        for slot, hint in result.contradicted.items()
    }
    if failures and prepared.hinted:  # a stored shape that nothing contradicts may still make a later op fail
        suspects = Needs(failures).ops.keys() & prepared.hinted if expand else prepared.hinted
        retry = attempt(suspects) if suspects else None
        if retry and (cured := failures.keys() - (remaining := retry[0].failures(retry[1])).keys()):
            for op in filter(cured.__contains__, failures):
                complaint = _without_node_text(failures[op])
                stale[Output(op, 0)] = f"the stored shapes of its inputs do not fit it: {complaint}"
            (prepared, result), failures = retry, remaining
    by_op = {op: tuple(result.shapes[first : first + op.num_outputs]) for op, first in prepared.first_slots.items()}
    return Shapes(by_op, {op: _without_node_text(message) for op, message in failures.items()}, stale)


def _without_node_text(message: str) -> str:
    """TensorFlow's error, without its description of the node, which exists only in the engine."""
    message = re.sub(r"^\d+ errors while building NodeDef .*?>:\n", "", message, flags=re.S)
    message = re.sub(r" for '\{\{node .*?' with input shapes:", " Its input shapes:", message, flags=re.S)
    message = re.sub(
        r"(;| in)? NodeDef: .*|; Op<.*| while building NodeDef .*| and with computed input.*", "", message, flags=re.S
    )
    message = re.sub(r"([^.]) Its input shapes", r"\1. Its input shapes", message)
    return " ".join(message.split()).rstrip(".")


def _refined(module: Operation, found: Mapping[Operation, tuple[Shape, ...]]) -> dict[Output, Shape]:
    """The shapes of a module's ops that have a symbolic size. Empty if the inputs do not determine them."""
    from tfinspect.backends.tensorflow.reader.module_bodies import module_of, place_of
    from tfinspect.backends.tensorflow.stablehlo.module import ModuleError

    inputs = [found[value.op][value.index] if value.exists and value.op in found else None for value in module.inputs]
    ops = [op for op in module.bodies[0].expanded() if region_around(op) is None]
    symbolic = [op for op in ops if any(None in (shape or ()) for shape in found.get(op, ()))]
    values = [value for op in symbolic for value in op.outputs]
    if values and all(elements(shape) is not None for shape in inputs):
        with suppress(ModuleError):  # the inputs do not fit, so the sizes stay unknown
            return dict(zip(values, module_of(module).shapes(list(map(place_of, values)), inputs), strict=True))
    return {}
