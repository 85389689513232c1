"""In which iterations of its loops an output ran, worked out from the values that the predicates had in that run."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from tfinspect.graph import control_flow
from tfinspect.graph.calls import gives_results
from tfinspect.graph.control_flow import Context
from tfinspect.model import BodyKind, Graph, Output

Moment = tuple[int, ...]  # when a value was computed: the iteration of each loop around it, outermost first, from 0


class Loop(NamedTuple):
    identity: Hashable
    predicate: Output | None  # has a value in every iteration, and 0 in the last, in which the body does not run


class Choice(NamedTuple):
    """A condition for an output to run: the predicate must select branch number `taken` out of `ways`."""

    predicate: Output
    taken: int
    ways: int
    ends_loop: bool = False  # it is a loop's own condition, and not a branch


Place = tuple[Loop | Choice, ...]  # the loops and branches around an output, outermost first


def place_of(output: Output) -> Place:
    """The loops and branches around an output, for TF1 frames and TF2 bodies alike."""
    graph = output.op.graph
    found = list(_in_context(control_flow.context_of_value(output), graph))
    while caller := graph.caller:
        found[:0] = [*_in_context(control_flow.context_of(caller), caller.graph), *_into_body(graph)]
        graph = caller.graph
    return tuple(found)


class Timeline:
    """The moments of the outputs of one run. `decisions` gives a predicate's values in order, as integers."""

    def __init__(self, decisions: Callable[[Output], Sequence[int]]) -> None:
        self._decisions = decisions
        self._moments: dict[Place, list[Moment]] = {(): [()]}

    def moments(self, output: Output) -> list[Moment]:
        """When an output had each of its values, in order."""
        return self._at(place_of(output))

    def _at(self, place: Place) -> list[Moment]:
        if place not in self._moments:
            before, last = self._at(place[:-1]), place[-1]
            self._moments[place] = list(self._loop(last, before) if isinstance(last, Loop) else self._if(last, before))
        return self._moments[place]

    def _loop(self, loop: Loop, entries: list[Moment]) -> Iterator[Moment]:
        decisions = iter(self._decisions(loop.predicate) if loop.predicate else ())
        for entry in entries:
            for iteration, continues in enumerate(decisions):
                yield (*entry, iteration)
                if not continues:
                    break

    def _if(self, choice: Choice, moments: list[Moment]) -> Iterator[Moment]:
        when = self.moments(choice.predicate)
        decided = dict(zip(when, self._decisions(choice.predicate), strict=False))
        for moment in moments if when else ():
            way = decided.get(moment[: len(when[0])])
            if way is not None and (way if 0 <= way < choice.ways else choice.ways - 1) == choice.taken:
                yield moment


def _in_context(context: Context, graph: Graph) -> Iterator[Loop | Choice]:
    for level in context:
        if level.enter is not None:
            frame = graph.at(level.enter).attrs.get("frame_name")
            yield Loop((graph, frame), control_flow.loop_conditions(graph).get(frame))
        for condition in sorted(level.conditions):
            predicate = condition.predicate(graph)
            yield Choice(predicate, condition.taken, condition.ways, predicate.op.type == "LoopCond")


def _into_body(body: Graph) -> Iterator[Loop | Choice]:
    caller = body.caller
    assert caller
    if body.kind == BodyKind.LOOP:
        predicate = next(iter(caller.bodies[0].results), None)
        yield Loop(caller, predicate)
        if gives_results(body) and predicate:
            yield Choice(predicate, 1, 2, ends_loop=True)
    elif body.kind == BodyKind.BRANCH:
        number = caller.bodies.index(body)
        yield Choice(caller.input(0), number if caller.type.endswith("Case") else 1 - number, len(caller.bodies))
