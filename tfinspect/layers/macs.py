"""Counting the multiply-accumulates of matrix products, einsums and convolutions, from shapes."""

import math
import re
from collections.abc import Iterable

from tfinspect.graph.traits import PRODUCTS
from tfinspect.layers.trips import ShapeOf, times_run
from tfinspect.model import Operation
from tfinspect.tensors.shapes import Shape, elements

# Ops with products in them that shapes alone do not show.
_UNCOUNTABLE = re.compile(r"Cudnn|BlockLSTM|LSTMBlock|GRUBlock|Sparse\w*MatMul|Xla(Call|Dot|Conv|Einsum)|Conv$")


def macs_of(ops: Iterable[Operation], shape_of: ShapeOf) -> int | None:
    """None if a shape or a trip count is unknown."""
    total = 0
    for op in ops:
        if op.type in PRODUCTS and op.num_inputs >= 2 and op.num_outputs:
            once, times = _once(op, shape_of), times_run(op.output(0), shape_of)
            if once is None or times is None:
                return None
            total += once * times
        elif _UNCOUNTABLE.match(op.type) or not op.registered:
            return None
    return total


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
