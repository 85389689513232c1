"""Counting the multiply-accumulates of matrix products, einsums and convolutions, from shapes."""

import math
import operator
import re
from collections.abc import Callable
from functools import partial

from tfinspect.backends.base import ShapeOf
from tfinspect.graph.calls import is_arg, next_value, origin, passed_to
from tfinspect.graph.iterations import Loop, place_of
from tfinspect.graph.modules import in_module, is_open_module, region_around
from tfinspect.graph.traits import BACK_EDGES, MERGES, MODULE_PRODUCTS, PRODUCTS
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.tensors.shapes import Shape, elements

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("Add", "AddV2"), operator.add),
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Minimum": min,
    "Maximum": max,
}
_MAX_DEPTH = 20
# Ops with products that cannot be counted from shapes alone.
_UNCOUNTABLE = re.compile(r"Cudnn|BlockLSTM|LSTMBlock|GRUBlock|Sparse\w*MatMul|Xla(Call|Dot|Conv|Einsum)|Conv$")
_LOOP_VALUES = {"While", "StatelessWhile", "Exit", "TensorListStack", "TensorListGetItem", "TensorArrayReadV3"}
_RESIZING = re.compile(
    r"Reshape|Gather|Where|Tile|Unique|Segment|Slice$(?<!StridedSlice)|Pad|Space|Sparse|Ragged|NonMax"
)
_LONGEST_WALK = 200


def macs_of(op: Operation, shape_of: ShapeOf) -> int | None:
    """None if a shape or a trip count is unknown."""
    if in_module(op):
        once = 0 if region_around(op) else _module_macs(op, shape_of)  # a region counts with the op that holds it
    elif op.type in PRODUCTS and op.num_inputs >= 2 and op.num_outputs:
        once = _once(op, partial(_with_batch, shape_of))
    else:
        return None if (_UNCOUNTABLE.match(op.type) and not is_open_module(op)) or not op.registered else 0
    times = _times_run(op.output(0), shape_of) if once else 1
    return None if once is None or times is None else once * times


def _with_batch(shape_of: ShapeOf, value: Output) -> Shape:
    """A loop loses the batch size. A first dimension that is unknown only because of a loop counts as a batch of 1."""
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
    """The count for one execution: per element of the result, or of the input for a transposed convolution."""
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


def _module_macs(op: Operation, shape_of: ShapeOf) -> int | None:
    """None if a shape is unknown, or the count depends on a loop's iterations or on the branch that is taken."""
    if op.type in MODULE_PRODUCTS:
        counted, each = elements(_result_shape(op.output(0), shape_of)), _per_element(op, shape_of)
        return None if counted is None or each is None else counted * each
    regions = [body for body in op.bodies if body.kind == BodyKind.OTHER]
    totals = {_sum([_module_macs(each, shape_of) for each in _outside_regions(body.operations)]) for body in regions}
    if totals <= {0}:
        return 0
    return totals.pop() if len(totals) == 1 and op.type != "stablehlo.while" else None


def _sum(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _outside_regions(ops: list[Operation]) -> list[Operation]:
    called = [body for op in ops for body in op.bodies if body.kind == BodyKind.CALL]
    return [*ops, *(each for body in called for each in _outside_regions(body.operations))]


def _result_shape(value: Output, shape_of: ShapeOf) -> Shape:
    """In an export for several platforms each product is in a branch, and only its result has a known batch."""
    graph = value.op.graph
    if graph.caller and graph.caller.type == "stablehlo.case" and value in graph.results:
        value = graph.caller.output(graph.results.index(value))
    return shape_of(value)


def _per_element(op: Operation, shape_of: ShapeOf) -> int | None:
    second = shape_of(op.input(1))
    if second is None:
        return None
    if op.type == "stablehlo.dot_general":
        summed = re.search(r"rhs_contracting_dimensions = \[(.*?)\]", op.attrs["dot_dimension_numbers"])
        return elements(tuple(second[int(axis)] for axis in re.findall(r"\d+", summed[1] if summed else "")))
    kernel = re.search(r"x\[(.*?)\]", op.attrs["dimension_numbers"])
    if kernel is None:
        return None
    each = elements(tuple(size for size, role in zip(second, kernel[1].split(", "), strict=True) if role != "o"))
    spread = elements(tuple(op.attrs.get("lhs_dilation", ()))) or 1  # a transposed convolution multiplies gaps too
    return None if each is None or each % spread else each // spread


def _times_run(output: Output, shape_of: ShapeOf) -> int | None:
    """How often an op runs. None in a branch, and in any loop that does not count up to a fixed bound."""
    total = 1
    for step in place_of(output):
        if isinstance(step, Loop):
            iterations = _iterations(step.predicate, shape_of) if step.predicate else None
            if iterations is None:
                return None
            total *= iterations
        elif not step.ends_loop:
            return None
    return total


def _iterations(predicate: Output, shape_of: ShapeOf, depth: int = 0) -> int | None:
    op = origin(predicate).op
    if op.type in ("LoopCond", "LogicalAnd") and depth < _MAX_DEPTH:
        each = [_iterations(value, shape_of, depth + 1) for value in op.inputs]
        return None if None in each else min((iterations or 0 for iterations in each), default=None)
    if op.type != "Less" or op.num_inputs != 2 or not (counter := _counter(origin(op.input(0)))):
        return None
    first, bound = _integer(counter, shape_of), _integer(op.input(1), shape_of)
    return None if first is None or bound is None else max(bound - first, 0)


def _counter(value: Output) -> Output | None:
    """The first value of a loop variable that each iteration adds one to."""
    op = value.op
    if is_arg(op):
        first, following = passed_to(op), next_value(op)
    elif op.type in MERGES and op.num_inputs == 2:
        first, back = sorted(op.inputs, key=lambda each: each.op.type in BACK_EDGES)
        following = back.op.input(0) if back.op.type in BACK_EDGES and back.op.num_inputs else None
    else:
        return None
    step = origin(following).op if following else None
    if step is None or step.type not in ("Add", "AddV2") or step.num_inputs != 2:
        return None
    counted = origin(step.input(0)).op
    is_same = counted is op or (is_arg(counted) and is_arg(op) and counted.position == op.position)
    return first if is_same and _integer(step.input(1), lambda _: None) == 1 else None


def _integer(value: Output, shape_of: ShapeOf, depth: int = 0) -> int | None:
    """The value of a scalar that follows from constants and shapes."""
    op = origin(value).op
    if op.type == "Const":
        constant = op.attrs.get("value")
        is_integer = constant is not None and constant.dtype.kind == "i" and elements(constant.shape) == 1
        return int(constant.numpy().item()) if constant is not None and is_integer else None
    if depth > _MAX_DEPTH:
        return None
    if op.type == "StridedSlice" and op.num_inputs == 4 and op.attrs.get("shrink_axis_mask") == 1:
        sizes, axis = _sizes(op.input(0), shape_of), _integer(op.input(1), shape_of, depth + 1)
        return sizes[axis] if sizes and axis is not None and -len(sizes) <= axis < len(sizes) else None
    if op.type in ("Max", "Min", "Cast") and op.num_inputs:  # of one integer, each gives that integer
        return _integer(op.input(0), shape_of, depth + 1)
    if op.type in _ARITHMETIC and op.num_inputs == 2:
        left, right = (_integer(each, shape_of, depth + 1) for each in op.inputs)
        return None if left is None or right is None else _ARITHMETIC[op.type](left, right)
    return None


def _sizes(value: Output, shape_of: ShapeOf) -> Shape:
    op = origin(value).op
    if op.type == "Const" and (constant := op.attrs.get("value")) and constant.dtype.kind == "i":
        return tuple(constant.numpy().tolist()) if len(constant.shape) == 1 and constant.shape[0] < 100 else None
    return shape_of(op.input(0)) if op.type == "Shape" and op.num_inputs else None
