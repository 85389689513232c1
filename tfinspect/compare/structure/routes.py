"""The ways by which a value comes through branches and loops, alike for a model and for its frozen graph.

Freezing turns If, Case and While ops into Switch and Merge ops, so neither kind is compared as an op. Their wiring is
compared here: which tensors may arrive, in which branch of which condition, and whether from an earlier iteration.
"""

from collections.abc import Hashable, Iterator

from tfinspect.compare.structure.by_name import WEIGHTS, Side
from tfinspect.compare.structure.matching import OpMatching
from tfinspect.graph import calls
from tfinspect.graph.iterations import Choice, Loop, place_of
from tfinspect.graph.traits import BACK_EDGES, EXITS, MERGES
from tfinspect.model import BodyKind, Output

_Mark = tuple[Output | None, int | str]  # a condition and its branch, or the end of its loop; or a later iteration
_Route = tuple[Output, frozenset[_Mark]]
_NEXT: _Mark = None, "next"


def route_difference(ours: Output, theirs: Output, matching: OpMatching) -> str | None:
    """Words that follow the name of what reads the two. Ops without a match have rows of their own."""
    old, new = _routes(ours, matching.sides[0]), _routes(theirs, matching.sides[1])
    values = [value for source, marks in old for value in (source, *(mark[0] for mark in marks)) if value]
    if not any(marks for _, marks in old | new) or any(value.op not in matching.pairs for value in values):
        return None

    def translated(value: Output | None) -> Hashable:
        return value and Output(matching.pairs[value.op], value.index)

    expected = {(translated(source), frozenset((translated(on), how) for on, how in marks)) for source, marks in old}
    return None if expected == new else "comes through a branch or a loop that is wired in another way"


def _routes(value: Output, side: Side) -> set[_Route]:
    waiting: list[_Route] = [(value, frozenset())]
    seen, found = set(waiting), set()
    while waiting:
        value, marks = waiting.pop()
        steps = list(_steps_back(value, side)) if side.is_transparent(value.op) else []
        if not steps:  # freezing may move a weight into a loop
            found.add((value, marks - {_NEXT} if value.op.role in WEIGHTS else marks))
        for earlier, more in steps:
            if (route := (earlier, marks.union(more))) not in seen:
                seen.add(route)
                waiting.append(route)
    return found


def _steps_back(value: Output, side: Side) -> Iterator[tuple[Output, list[_Mark]]]:
    op = value.op
    if calls.is_arg(op):
        yield from ((each, []) for each in filter(None, [calls.passed_to(op)]))
        yield from ((each, [_NEXT]) for each in filter(None, [calls.next_value(op)]))
    elif (body := calls.loop_body(op)) and value.index < len(body.args):
        inside = body.args[value.index].output(0)
        yield inside, _end_of_loop(inside, side)
    elif op.bodies:
        is_branch = op.bodies[0].kind == BodyKind.BRANCH
        yield from ((each, _branch(each, value, side) if is_branch else []) for each in calls.returned_as(value))
    elif op.type in MERGES:
        is_loop = any(each.op.type in BACK_EDGES for each in op.inputs)
        for each in op.inputs:
            yield each, [_NEXT] * (each.op.type in BACK_EDGES) if is_loop else _branch(each, value, side)
    elif op.num_inputs:
        earlier = op.input(min(value.index, op.num_inputs - 1) if op.type == "IdentityN" else 0)
        yield earlier, _end_of_loop(earlier, side) if op.type in EXITS else []


def _branch(inside: Output, outside: Output, side: Side) -> list[_Mark]:
    around = place_of(outside)
    choices = [step for step in place_of(inside) if isinstance(step, Choice) and step not in around]
    return [(side.source(step.predicate), step.taken) for step in choices if not step.ends_loop]


def _end_of_loop(inside: Output, side: Side) -> list[_Mark]:
    predicate = next((step.predicate for step in reversed(place_of(inside)) if isinstance(step, Loop)), None)
    return [(side.source(predicate), "end")] if predicate else []
