"""How often an op runs, where the graph itself says so."""

import operator
from collections.abc import Callable

from tfinspect.graph.calls import is_arg, next_value, origin, passed_to
from tfinspect.graph.traits import BACK_EDGES, MERGES
from tfinspect.graph.turns import Loop, place_of
from tfinspect.model import Output
from tfinspect.tensors.shapes import Shape, elements

ShapeOf = Callable[[Output], Shape]
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("Add", "AddV2"), operator.add),
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Minimum": min,
    "Maximum": max,
}
_DEEPEST = 20


def times_run(output: Output, shape_of: ShapeOf) -> int | None:
    """None in a branch, and in a loop that is anything but a count up to a fixed bound."""
    total = 1
    for step in place_of(output):
        if isinstance(step, Loop):
            turns = _turns(step.predicate, shape_of) if step.predicate else None
            if turns is None:
                return None
            total *= turns
        elif not step.ends_loop:
            return None
    return total


def _turns(predicate: Output, shape_of: ShapeOf, depth: int = 0) -> int | None:
    op = origin(predicate).op
    if op.type in ("LoopCond", "LogicalAnd") and depth < _DEEPEST:
        each = [_turns(value, shape_of, depth + 1) for value in op.inputs]
        return None if None in each else min((turns or 0 for turns in each), default=None)
    if op.type != "Less" or op.num_inputs != 2 or not (counter := _counter(origin(op.input(0)))):
        return None
    first, bound = _integer(counter, shape_of), _integer(op.input(1), shape_of)
    return None if first is None or bound is None else max(bound - first, 0)


def _counter(value: Output) -> Output | None:
    """The first value of a loop variable that each turn adds one to."""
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
    if depth > _DEEPEST:
        return None
    if op.type == "StridedSlice" and op.num_inputs == 4 and op.attrs.get("shrink_axis_mask") == 1:
        sizes, axis = _sizes(op.input(0), shape_of), _integer(op.input(1), shape_of, depth + 1)
        return sizes[axis] if sizes and axis is not None and -len(sizes) <= axis < len(sizes) else None
    if op.type in _ARITHMETIC and op.num_inputs == 2:
        left, right = (_integer(each, shape_of, depth + 1) for each in op.inputs)
        return None if left is None or right is None else _ARITHMETIC[op.type](left, right)
    return None


def _sizes(value: Output, shape_of: ShapeOf) -> Shape:
    op = origin(value).op
    if op.type == "Const" and (constant := op.attrs.get("value")) and constant.dtype.kind == "i":
        return tuple(constant.numpy().tolist()) if len(constant.shape) == 1 and constant.shape[0] < 100 else None
    return shape_of(op.input(0)) if op.type == "Shape" and op.num_inputs else None
