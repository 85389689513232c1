"""Putting ops in an order in which each comes after those that it depends on."""

from collections.abc import Iterable

from tfinspect.graph.calls import is_arg, passed_to
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import Operation


def prerequisites(op: Operation) -> list[Operation]:
    """The ops that come before this one, across call boundaries. Loops' back edges are left out."""
    if not op.exists:
        return []
    found = [value.op for value in op.inputs if value.op.type not in BACK_EDGES]
    found += op.control_inputs
    if is_arg(op) and (given := passed_to(op)):
        found.append(given.op)
    for body in op.bodies:
        found += [result.op for result in body.results]
    return found


def dependency_order(ops: Iterable[Operation]) -> list[Operation]:
    """The same ops, each after those it depends on, and otherwise in the order given. Cycles are cut anywhere."""
    waiting = dict.fromkeys(ops)
    ordered = []
    for start in list(waiting):
        if start not in waiting:
            continue
        del waiting[start]
        stack = [(start, iter(prerequisites(start)))]
        while stack:
            op, earlier = stack[-1]
            for source in earlier:
                if source in waiting:
                    del waiting[source]
                    stack.append((source, iter(prerequisites(source))))
                    break
            else:
                ordered.append(op)
                stack.pop()
    return ordered
