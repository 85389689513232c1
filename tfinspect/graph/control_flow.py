"""Where an op is in TF1 control flow: in which loops, and under which conditions.

TF1 has no bodies for loops and branches. Enter and Exit ops bound a loop (a "frame"), and Switch and Merge ops bound a
branch, so an op's place, its `Context`, has to be worked out from what it reads.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES, ENTERS, EXITS, MERGES, SWITCHES
from tfinspect.model import BodyKind, Graph, Operation, Output


class Condition(NamedTuple):
    """The condition that a predicate selects output `taken` of a Switch that has `ways` outputs."""

    position: int  # of the predicate's op
    slot: int  # among that op's outputs
    taken: int
    ways: int

    def predicate(self, graph: Graph) -> Output:
        return Output(graph.at(self.position), self.slot)


class Level(NamedTuple):
    """One loop of a `Context`, with the conditions that must hold inside it for the op to run."""

    enter: int | None  # the position of an Enter op of this frame; None outside all frames
    conditions: frozenset[Condition]


Context = tuple[Level, ...]  # the graph itself, then each loop around an op, outermost first
OUTSIDE: Context = (Level(None, frozenset()),)

_contexts_by_graph: "WeakKeyDictionary[Graph, dict[int, Context]]" = WeakKeyDictionary()


def context_of(op: Operation) -> Context:
    """Where an op runs, within the graph that stores it."""
    graph = op.graph
    if graph not in _contexts_by_graph:
        _contexts_by_graph[graph] = contexts = {}
        if not (ENTERS | SWITCHES).isdisjoint(graph.body.types):
            for each in dependency_order(graph.operations):
                contexts[each.position] = _context_from_inputs(each)
    return _contexts_by_graph[graph].get(op.position, OUTSIDE)


def is_steered(op: Operation) -> bool:
    """Whether an op is in a TF1 loop or branch of the graph that stores it."""
    return context_of(op) != OUTSIDE


def context_of_value(output: Output) -> Context:
    """Where an output has a value. For Enter, Exit and Switch that is not where the op itself runs."""
    op = output.op
    context = _context_after(op)
    if op.type not in SWITCHES or op.num_inputs < 2:
        return context
    taken = Condition(*op.graph.wiring.inputs[op.position][1], output.index, op.num_outputs)
    return (*context[:-1], Level(context[-1].enter, context[-1].conditions | {taken}))


def predicates(context: Context, graph: Graph) -> list[Output]:
    """The outputs that decide whether an op of this context runs."""
    return [condition.predicate(graph) for level in context for condition in level.conditions]


def loop_conditions(graph: Graph) -> dict[object, Output]:
    """The output that decides whether each loop continues, by the name of its frame."""
    ends = [(op, context_of(op)[-1].enter) for op in graph.operations if op.type == "LoopCond"]
    return {graph.at(enter).attrs.get("frame_name"): Output(op, 0) for op, enter in ends if enter is not None}


def passes_context(op: Operation) -> bool:
    """Whether a control edge from the op puts its target into a loop or a branch."""
    return _context_after(op) != OUTSIDE


def surroundings(output: Output) -> list[tuple[Context, Graph]]:
    """The contexts around an output, outermost first, through the plain calls that hold it."""
    found = [(context_of_value(output), output.op.graph)]
    for graph in output.op.graph.lineage():
        if graph.kind != BodyKind.CALL or graph.caller is None:
            break
        found.append((context_of(graph.caller), graph.caller.graph))
    return [(context, graph) for context, graph in reversed(found) if context != OUTSIDE]


def is_gated(output: Output) -> bool:
    """Whether an output is inside a loop or a branch, so that a run may give it any number of values."""
    return bool(surroundings(output)) or any(
        g.kind in (BodyKind.LOOP, BodyKind.BRANCH) for g in output.op.graph.lineage()
    )


def is_conditional(op: Operation) -> bool:
    """Whether a run may skip the op because a branch is not taken."""
    holders = [op, *(graph.caller for graph in op.graph.lineage() if graph.caller)]
    return any(
        each.graph.kind == BodyKind.BRANCH
        or any(predicate.op.type != "LoopCond" for predicate in predicates(context_of(each), each.graph))
        for each in holders
    )


def _context_after(op: Operation) -> Context:
    """The context of the ops that follow `op`: one loop deeper after an Enter, one less after an Exit."""
    context = context_of(op)
    if op.type in ENTERS:
        return (*context, Level(op.position, frozenset()))
    return context[:-1] if op.type in EXITS and len(context) > 1 else context


def _context_from_inputs(op: Operation) -> Context:
    """An op's context, from those of its inputs: it runs when all have a value, and a Merge when any has."""
    incoming = [context_of_value(value) for value in op.inputs if value.op.type not in BACK_EDGES]
    if op.type not in MERGES:
        incoming += map(_context_after, op.control_inputs)
    deepest = max(incoming, key=len, default=OUTSIDE)
    peers = [context for context in incoming if len(context) == len(deepest)]
    if all(context == deepest for context in peers):
        return deepest
    combine = frozenset.intersection if op.type in MERGES else frozenset.union
    return tuple(
        Level(level.enter, combine(*(context[depth].conditions for context in peers)))
        for depth, level in enumerate(deepest)
    )
