"""Counting the multiply-accumulates of matrix products, einsums and convolutions, from shapes."""

import math
import re
from collections.abc import Iterable
from functools import partial

from tfinspect.graph.calls import is_arg, origin
from tfinspect.graph.modules import in_module, is_open_module, region_around
from tfinspect.graph.traits import PRODUCTS
from tfinspect.layers.lite_macs import lite_macs
from tfinspect.layers.module_macs import module_macs
from tfinspect.layers.trips import ShapeOf, times_run
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.tensors.shapes import Shape, elements

# Ops with products in them that shapes alone do not show.
_UNCOUNTABLE = re.compile(r"Cudnn|BlockLSTM|LSTMBlock|GRUBlock|Sparse\w*MatMul|Xla(Call|Dot|Conv|Einsum)|Conv$")
_LOOP_VALUES = {"While", "StatelessWhile", "Exit", "TensorListStack", "TensorListGetItem", "TensorArrayReadV3"}
_RESIZING = re.compile(
    r"Reshape|Gather|Where|Tile|Unique|Segment|Slice$(?<!StridedSlice)|Pad|Space|Sparse|Ragged|NonMax"
)
_LONGEST_WALK = 200


def macs_of(ops: Iterable[Operation], shape_of: ShapeOf) -> int | None:
    """None if a shape or a trip count is unknown."""
    total = 0
    for op in ops:
        if op.layout.tensors:
            if (own := lite_macs(op, shape_of)) is None:
                return None
            total += own
        elif in_module(op):
            inner = 0 if region_around(op) else module_macs(op, shape_of)  # a region counts with the op that holds it
            times = times_run(op.output(0), shape_of) if inner else 1
            if inner is None or times is None:
                return None
            total += inner * times
        elif op.type in PRODUCTS and op.num_inputs >= 2 and op.num_outputs:
            once, times = _once(op, partial(_with_batch, shape_of)), times_run(op.output(0), shape_of)
            if once is None or times is None:
                return None
            total += once * times
        elif (_UNCOUNTABLE.match(op.type) and not is_open_module(op)) or not op.registered:
            return None
    return total


def _with_batch(shape_of: ShapeOf, value: Output) -> Shape:
    """A loop forgets the size of the batch. A first dimension that is unknown only because of one is the batch."""
    shape = shape_of(value)
    if not shape or shape[0] is not None:
        return shape
    for _ in range(_LONGEST_WALK):
        op = origin(value).op
        if op.type in _LOOP_VALUES or (op.graph.kind == BodyKind.LOOP and is_arg(op)):
            return (1, *shape[1:])
        unknown = [each for each in op.inputs if None in (shape_of(each) or ())]
        if not unknown or (_RESIZING.search(op.type) and not _keeps_samples(op, shape_of)):
            break
        value = unknown[0]
    return shape


def _keeps_samples(op: Operation, shape_of: ShapeOf) -> bool:
    """Whether an op is a Reshape that leaves the first dimension as it is."""
    before, after = (shape_of(value) for value in (op.input(0), op.output(0)))
    return op.type == "Reshape" and bool(before and after and (elements(before[1:]) or 0) == elements(after[1:]))


def _once(op: Operation, shape_of: ShapeOf) -> int | None:
    """Each element of the result takes so many products. A transposed convolution spreads each of its input instead."""
    if op.type == "Einsum":
        return _einsum(str(op.attrs.get("equation")), [shape_of(value) for value in op.inputs], shape_of(op.output(0)))
    second = shape_of(op.input(1))
    counted = elements(shape_of(op.inputs[-1] if "Backprop" in op.type else op.output(0)))
    if counted is None or second is None or len(second) < 2:
        return None
    if "MatMul" in op.type:
        each = second[-1 if op.attrs.get("transpose_b") or op.attrs.get("adj_y") else -2]
    else:
        each = elements(second[: -2 if "Depthwise" in op.type else -1])
    return None if each is None else counted * each


def _einsum(equation: str, shapes: list[Shape], result: Shape) -> int | None:
    given, _, kept = equation.replace(" ", "").partition("->")
    summed: dict[str, int | None] = {}
    for labels, shape in zip(given.split(","), shapes, strict=False):
        before, _, after = labels.partition("...")
        if shape is None:
            return None
        for label, length in (*zip(before, shape, strict=False), *zip(after[::-1], shape[::-1], strict=False)):
            if label not in kept:
                summed[label] = summed.get(label) or length
    counted = elements(result)
    return None if counted is None or None in summed.values() else counted * math.prod(filter(None, summed.values()))
