"""The shapes of a TFLite model: those that it stores, or for given inputs those of a run on zeros."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, cast

from tfinspect.backends.base import input_shapes
from tfinspect.backends.tflite.bodies import node_of
from tfinspect.backends.tflite.plans import plan_for
from tfinspect.backends.tflite.stored import LiteModel
from tfinspect.base import notes
from tfinspect.base.errors import RunError
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.shapes import Shape, compatible

if TYPE_CHECKING:
    from tfinspect.backends.tflite.worker import Worker
    from tfinspect.process.client import Child

_SECONDS = 60
# The shapes of their results depend on values, so those of a run on zeros say nothing.
_BY_VALUE = frozenset(("WHERE", "UNIQUE", "WHILE", "IF", "SEGMENT_SUM", "SKIP_GRAM"))
# These take a shape, or sizes, from the inputs after their first.
_SIZED = {"RESHAPE", "SLICE", "STRIDED_SLICE", "TILE", "PAD", "PADV2", "MIRROR_PAD", "BROADCAST_TO", "TOPK_V2"}
_SIZED |= {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SPLIT_V", "SUM", "MEAN", "TRANSPOSE", "EXPAND_DIMS"}


def lite_shapes(
    stored: LiteModel, child: "Callable[[], Child[Worker]]", root: Graph, given: Mapping[Output, Shape]
) -> dict[Operation, tuple[Shape, ...]]:
    resized = {
        o: shape
        for o, shape in given.items()
        if o.op.type == "Placeholder" and shape and o.shape and len(shape) == len(o.shape) and None not in shape
    }
    known = (
        input_shapes({o: shape for o, shape in given.items() if o not in resized}, "a TFLite model", "convert")
        | resized
    )
    for subgraph in {node_of(output.op).subgraph for output in known if known[output] != output.shape}:
        try:
            known |= _measured(stored, child(), subgraph, known)
        except RunError as error:
            notes.note(f"The shapes are the stored ones, as the model does not run on zeros: {error}")
    return {op: tuple(known.get(output, output.shape) for output in op.outputs) for op in root.expanded()}


def _measured(
    stored: LiteModel, child: "Child[Worker]", subgraph: int, given: Mapping[Output, Shape]
) -> dict[Output, Shape]:
    """The shapes that follow from those of the inputs alone."""
    import numpy as np

    from tfinspect.backends.tflite.worker import Worker

    feeds, static, from_values = {}, dict[Operation, None](), set[Operation]()
    for op in (op for op in stored.graph.operations if node_of(op).subgraph == subgraph):
        sources = [value.op for value in op.inputs]
        if op.type == "Placeholder":
            shape, dtype = given.get(op[0], op[0].shape), op[0].dtype
            if shape is None or None in shape or dtype is None:
                continue
            feeds[op[0]] = np.full([size or 0 for size in shape], b"" if dtype == "string" else 0, dtype.numpy)
        if op.type == "Placeholder" or (op.type not in ("SHAPE", "RANK") and not from_values.isdisjoint(sources)):
            from_values.add(op)
        sizes = sources if op.type in ("RANGE", "FILL") else sources[1:] if op.type in _SIZED else []
        varies = op.type in _BY_VALUE or op.type.startswith("NON_MAX") or not from_values.isdisjoint(sizes)
        if op.registered and not varies and all(source in static for source in sources):
            static[op] = None
    is_resized = not all(compatible(shape, output.shape) for output, shape in given.items())
    computed = (value for op in static if op.type != "Const" for value in op.outputs if value not in feeds)
    wanted = [value for value in computed if is_resized or value.shape is None or None in value.shape]
    if not wanted or stored.has_state:  # a run would change the state
        return {}
    plan = plan_for(stored, subgraph, static, {output: place for place, output in enumerate(wanted)}, feeds)
    with child.time_limit(_SECONDS, "it takes too long."):
        found = child.call(Worker.run, plan, "shapes", 1)
    return {output: cast(Shape, found[place].kept[0]) for place, output in enumerate(wanted)}
