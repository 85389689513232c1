"""A graph reduced to the boxes and arrows of a drawing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfinspect.base.viewable import headlined
from tfinspect.graph import calls, walks
from tfinspect.graph.traits import VARIABLES
from tfinspect.layers.scopes import Scope, scope_tree
from tfinspect.model import BodyKind, Operation, Output

_READABLE_BOXES = 40
_MOST_BOXES = 250  # allowed where one closed scope would hide most of the graph


class Box(NamedTuple):
    """One op, or a closed scope that stands for all the ops in it."""

    name: str
    op: Operation | None = None  # None for a closed scope
    ops: int = 1
    parameters: int = 0


class Arrow(NamedTuple):
    """An edge between two boxes. Several edges between the same boxes share one arrow."""

    source: Box
    target: Box
    value: Output | None  # None for a control edge


@headlined
class Sketch(NamedTuple):
    """What to draw. `focus` is the op to highlight."""

    boxes: list[Box]
    arrows: list[Arrow]
    focus: Operation | None = None


def neighbourhood(op: Operation, depth: int) -> Sketch:
    """The ops up to `depth` edges before and after `op`, and its control neighbours."""
    visits = [visit for step in (walks.sources, walks.readers) for visit in walks.tree(op, step, depth, cross=True)]
    ops = [op, *(visit.link.op for visit in visits), *op.control_inputs, *op.control_outputs]
    return _with_arrows({each: Box(each.name, each) for each in ops}, see_through=False)._replace(focus=op)


def by_scope(ops: Sequence[Operation], root: str, depth: int | None) -> Sketch:
    """Scopes are opened to `depth`, or else as far as stays readable. A large graph is drawn without its weights."""
    tree = scope_tree(ops, root)
    large = tree.ops > _READABLE_BOXES

    opened = {op.graph.caller for op in ops if op.graph.kind == BodyKind.CALL}

    def is_drawn(op: Operation) -> bool:
        is_plumbing = op in opened or (calls.is_arg(op) and op.graph.kind == BodyKind.CALL)
        return not (large and (is_plumbing or op.type in VARIABLES or op.type in ("Const", "NoOp")))

    drawn = scope_tree(filter(is_drawn, ops), root)
    sizes = {scope.name: scope for scope in _with_descendants(tree)}
    loose, closed = list(drawn.own), list(drawn.children.values())
    for _ in range(depth - 1 if depth else 0):
        loose += [op for scope in closed for op in scope.own]
        closed = [child for scope in closed for child in scope.children.values()]
    while not depth and closed:
        largest = max(closed, key=lambda scope: scope.ops)
        after = len(loose) + len(closed) - 1 + len(largest.own) + len(largest.children)
        if after > (_MOST_BOXES if largest.ops > drawn.ops * 0.6 else _READABLE_BOXES):
            break
        closed.remove(largest)
        loose += largest.own
        closed += largest.children.values()
    boxes = {op: Box(op.name, op) for op in loose}
    for scope in closed:
        box = Box(scope.name, None, sizes[scope.name].ops, sizes[scope.name].parameters)
        boxes |= {op: box for inner in _with_descendants(scope) for op in inner.own}
    return _with_arrows({op: boxes[op] for op in ops if op in boxes}, see_through=large)


def _with_descendants(scope: Scope) -> Iterable[Scope]:
    stack = [scope]
    while stack:
        yield (scope := stack.pop())
        stack += scope.children.values()


def _with_arrows(boxes: Mapping[Operation, Box], see_through: bool) -> Sketch:
    """The boxes with the arrows between them. With `see_through`, arrows pass through calls that have no box."""
    arrows: dict[tuple[Box, Box, bool], Arrow] = {}
    for op, box in boxes.items():
        inner = [link for link in walks.sources(op, cross=True) if link.op in boxes or see_through]
        stack, seen = [link.value for link in inner or walks.sources(op, cross=False) if link.value], set()
        while stack:
            value = stack.pop()
            if value.op in boxes:
                arrows.setdefault((boxes[value.op], box, True), Arrow(boxes[value.op], box, value))
            elif see_through and value not in seen and (calls.is_arg(value.op) or value.op.bodies):
                seen.add(value)
                stack += [link.value for link in walks.sources(value, cross=True) if link.value]
        for earlier in op.control_inputs:
            if earlier in boxes:
                arrows.setdefault((boxes[earlier], box, False), Arrow(boxes[earlier], box, None))
    kept = [a for (s, t, is_data), a in arrows.items() if s != t and (is_data or (s, t, True) not in arrows)]
    return Sketch(list(dict.fromkeys(boxes.values())), kept)
