"""The ops of a model as they are compared, and matching those of two models by name."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

from tfinspect.graph import calls
from tfinspect.graph.calls import Place, place
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES, EXITS, HANDS_ON, MERGES, PLACEHOLDERS, VARIABLES
from tfinspect.layers.layer import Layer
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.run.opened import Opened

WEIGHTS = VARIABLES | {"Const"}
# The names of calls, the serial number of a table's initialiser, and that of a body that freezing has inlined.
_INCIDENTAL = re.compile(r"(?<![^/])((Stateful)?PartitionedCall(_\d+)?|_\d+)/|(?<=_init)\d+(?=/)")
_NUMBERED = re.compile(r"(Const|Variable|unknown|hash_table)(_\d+)?")
_SKIPPED_IF_LOOSE = HANDS_ON | {"ReadVariableOp", "NoOp", "_SwitchN"}

Pairs = dict[Operation, Operation]  # from our ops to theirs


class LayerNames:
    """Finds the layer of an op, even of one in another signature's call of the same function."""

    def __init__(self, opened: Opened) -> None:
        self._opened = opened

    def of(self, op: Operation) -> str | None:
        layer = self.layer(op)
        return layer.name if layer else None

    def layer(self, op: Operation) -> Layer | None:
        return self._opened.layers.of(op) or self._by_place.get(place(op))

    @cached_property
    def _by_place(self) -> dict[Place, Layer]:
        return {place(op): layer for layer in self._opened.layers.all for op in layer.ops}


def without_calls(text: str) -> str:
    """A name, or a sentence with names in it, without the calls that TensorFlow wraps a model in."""
    return re.sub(r"(?<![^/ ])(Stateful)?PartitionedCall(_\d+)?/", "", text)


def name_inside(layer: str | None, name: str) -> str:
    """An op's name from its layer's scope on. The whole name, if the op is outside that scope."""
    return f"/{without_calls(name)}".split(f"/{layer}/", 1)[-1].removeprefix("/")


class Side:
    """One model's ops, by their names without the enclosing calls.

    Calls and their arguments are skipped. If `loose`, so are identities, variable reads and control-flow ops, in which
    a model and its frozen graph differ.
    """

    def __init__(self, ops: Iterable[Operation], loose: bool) -> None:
        self.loose = loose
        self.ops: dict[str, Operation] = {}
        self._inputs: dict[Operation, list[Output]] = {}
        seen: Counter[str] = Counter()
        for op in ops:
            if not self.is_transparent(op):
                name = f"{op.graph.prefix}#{op.position}" if calls.is_arg(op) else op.name
                name = _INCIDENTAL.sub("", name)
                self.ops[f"{name}#{seen[name]}" if seen[name] else name] = op
                seen[name] += 1

    def source(self, value: Output) -> Output:
        """The tensor behind the skipped ops: inside a loop its initial value, and after a loop its final one."""
        seen, leaving = set(), False
        while (value, leaving) not in seen and self.is_transparent(op := value.op):
            seen.add((value, leaving))
            slot = min(value.index, op.num_inputs - 1) if op.type == "IdentityN" else 0
            options = [op.input(slot)] if op.num_inputs else []
            if calls.is_arg(op):
                options = list(filter(None, [calls.passed_to(op)]))
            elif op.bodies:
                options = calls.returned_as(value)
            elif op.type in MERGES:
                options = [v for v in op.inputs if (v.op.type in BACK_EDGES) == leaving] or options
                leaving = False
            leaving |= op.type in EXITS
            value = min(options, key=lambda each: not re.search(r"/(then|branch0)/", each.op.name), default=value)
        return value

    def inputs(self, op: Operation) -> list[Output]:
        """The sources of an op's inputs. A loose Gather has no axis, as ResourceGather has none."""
        if op not in self._inputs:
            inputs = op.inputs[:2] if self.loose and self.type(op) == "Gather" else op.inputs
            self._inputs[op] = [self.source(value) for value in inputs]
        return self._inputs[op]

    def results(self, op: Operation) -> list[Output]:
        """The sources of what the op's bodies return, as those of a loop or a branch do."""
        return [self.source(value) for body in op.bodies for value in body.results]

    def home(self, op: Operation) -> tuple[Operation | None, str]:
        """The nearest compared op that runs this one in a body, and the role of that body."""
        for graph in op.graph.lineage():
            if graph.caller and graph.call and not self.is_transparent(graph.caller):
                return graph.caller, graph.call.role
        return None, ""

    def type(self, op: Operation) -> str:
        """The op's type, with one name for the types that freezing swaps."""
        return "Gather" if self.loose and op.type in ("ResourceGather", "GatherV2") else op.type

    def is_transparent(self, op: Operation) -> bool:
        """Whether an op is skipped, so that its consumers count as reading its inputs."""
        opened = (BodyKind.CALL, BodyKind.LOOP, BodyKind.BRANCH) if self.loose else (BodyKind.CALL,)
        if calls.is_arg(op):
            return op.graph.kind in opened
        return (self.loose and op.type in _SKIPPED_IF_LOOSE) or (bool(op.bodies) and op.bodies[0].kind in opened)


def pair_by_name(ours: Side, theirs: Side) -> Pairs:
    """Ops match by name. Weights, and inputs if the sides are loose, also match by where they are read."""
    pairs: Pairs = {}
    taken: set[Operation] = set()

    def join(a: Operation, b: Operation) -> None:
        if a not in pairs and b not in taken:
            pairs[a] = b
            taken.add(b)

    shared = [(name, op, theirs.ops[name]) for name, op in ours.ops.items() if name in theirs.ops]
    for name, a, b in shared:
        if a.num_inputs or not _NUMBERED.fullmatch(name.partition("#")[0]):
            join(a, b)
    if ours.loose:
        _pair_renamed(ours, theirs, pairs, join)
    for a, b in list(pairs.items()):
        for x, y in zip(ours.inputs(a), theirs.inputs(b), strict=False):
            types = {x.op.type, y.op.type}
            is_table = len(types) == 1 and x.dtype == "resource" and not x.op.num_inputs
            if types <= WEIGHTS or is_table or (ours.loose and types <= PLACEHOLDERS):
                join(x.op, y.op)
    for _, a, b in shared:
        join(a, b)
    return pairs


def _pair_renamed(ours: Side, theirs: Side, pairs: Pairs, join: Callable[[Operation, Operation], None]) -> None:
    """Freezing may rename ops. Match those that have the same type and inputs, starting from a sole input."""
    inputs = [[op for op in side.ops.values() if op.type in PLACEHOLDERS] for side in (ours, theirs)]
    if len(inputs[0]) == len(inputs[1]) == 1:
        join(inputs[0][0], inputs[1][0])

    def reading(op: Operation, side: Side, known: Callable[[Operation], Operation | None]) -> tuple[object, ...]:
        reads = (None if v.op.role in WEIGHTS else (known(v.op) or v.op, v.index) for v in side.inputs(op))
        return side.type(op), *reads

    waiting: dict[tuple[object, ...], list[Operation]] = {}
    taken = set(pairs.values())
    for op in reversed(dependency_order(theirs.ops.values())):
        if op.num_inputs and op not in taken:
            waiting.setdefault(reading(op, theirs, lambda op: op), []).append(op)
    for op in dependency_order(ours.ops.values()):
        if op.num_inputs and op not in pairs and (same := waiting.get(reading(op, ours, pairs.get))):
            join(op, same.pop())
