"""Walks along edges that cross call boundaries in both directions: trees of neighbours, and shortest paths."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tfinspect.graph import calls
from tfinspect.model import BodyKind, Operation, Output


class Link(NamedTuple):
    """An edge to a neighbour."""

    op: Operation
    index: int | None  # type: ignore[assignment]  # the reader's input index; None for a control edge
    value: Output | None  # the output that is read
    onward: Output | Operation  # where a walk continues from


class Visit(NamedTuple):
    """One row of a `tree`: a neighbour, and how many edges lie between it and the start."""

    link: Link
    depth: int
    repeated: bool  # its neighbours are listed under an earlier visit


Start = Output | Operation
Neighbours = Callable[[Start, bool], Iterator[Link]]


def readers(start: Start, cross: bool) -> Iterator[Link]:
    """Who reads an output, or any output of an op. With `cross`, a call is entered by its argument."""
    op = start.op if isinstance(start, Output) else start
    for value in [start] if isinstance(start, Output) else op.outputs:
        for consumer in value.consumers:
            args = list(calls.receivers(consumer)) if cross else []
            for reader in args or [consumer.op]:
                yield Link(reader, consumer.index, value, reader)
        caller = op.graph.caller
        for index, result in enumerate(op.graph.results if cross and caller else ()):
            if caller and result == value:
                returned = calls.gives_results(op.graph) and index < caller.num_outputs
                yield Link(caller, index, value, caller.output(index) if returned else caller)
                if returned and op.graph.kind == BodyKind.LOOP and index < op.graph.body.num_args:
                    yield Link(op.graph.args[index], index, value, op.graph.args[index])


def sources(start: Start, cross: bool) -> Iterator[Link]:
    """What an op reads. With `cross`, a call's output leads to its body's result, and an argument out to the caller."""
    op = start.op if isinstance(start, Output) else start
    values = list(enumerate(op.inputs))
    if cross and calls.is_arg(op):
        following = calls.next_value(op) if op.graph.kind == BodyKind.LOOP and not calls.is_invariant(op) else None
        values = [(op.position, value) for value in (calls.passed_to(op), following) if value]
    elif cross and op.bodies:
        outputs = [start] if isinstance(start, Output) else op.outputs
        inner = [(output.index, result) for output in outputs for result in calls.returned_as(output)]
        if op.bodies[0].kind == BodyKind.BRANCH:
            inner += values[:1]
        values = inner or values
    for index, value in values:
        yield Link(value.op, index, value, value)


def tree(start: Start, neighbours: Neighbours, depth: int, cross: bool) -> list[Visit]:
    """The neighbours to `depth`, in the order of a drawn tree. `neighbours` is `readers` or `sources`.

    An op that is reached twice has its own neighbours listed once, where it is nearest to the start.
    """
    found: dict[Start, list[Link]] = {}
    levels = {start: 0}
    queue = deque([start])
    while queue and levels[queue[0]] < depth:
        here = queue.popleft()
        found[here] = list(neighbours(here, cross))
        for link in found[here]:
            if link.onward not in levels:
                levels[link.onward] = levels[here] + 1
                queue.append(link.onward)
    visits, opened = [], {start}
    stack = [(link, 1) for link in reversed(found.get(start, []))]
    while stack:
        link, level = stack.pop()
        fresh = link.onward not in opened and levels[link.onward] == level
        visits.append(Visit(link, level, not fresh and bool(found.get(link.onward))))
        if fresh:
            opened.add(link.onward)
            stack += [(inner, level + 1) for inner in reversed(found.get(link.onward, []))]
    return visits


def shortest_path(first: Operation, last: Operation) -> list[Link]:
    """A shortest chain from `first` to `last`, or nothing. It takes control edges only if data edges do not suffice."""
    for with_controls in (False, True):
        start = Link(first, None, None, first)
        came: dict[Start, tuple[Link, Start | None]] = {first: (start, None)}
        queue = deque([start])
        while queue:
            link = queue.popleft()
            if link.op is last:
                chain: list[Link] = []
                at: Start | None = link.onward
                while at is not None:
                    step, at = came[at]
                    chain.append(step)
                return chain[::-1]
            onward = list(readers(link.onward, True))
            if with_controls:
                onward += [each for each in readers(link.onward, False) if each.op is last]
                onward += [Link(op, None, None, op) for op in link.op.control_outputs]
            for each in onward:
                if each.onward not in came:
                    came[each.onward] = (each, link.onward)
                    queue.append(each)
    return []
