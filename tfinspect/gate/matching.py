"""Pairing the ops of two models, past the names that differ between exports of one model."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

from tfinspect.analysis import crossing
from tfinspect.analysis.ports import PLACEHOLDERS
from tfinspect.analysis.state import VARIABLES
from tfinspect.model import Operation, Output

WEIGHTS = VARIABLES | {"Const"}
_CALL_SEGMENTS = re.compile(r"(?<![^/])(Stateful)?PartitionedCall(_\d+)?/")
_NUMBERED = re.compile(r"(Const|Variable|unknown|hash_table)(_\d+)?")
_HANDS_ON = frozenset(("Identity", "IdentityN", "ReadVariableOp"))


class Side:
    """One model's ops under names without their calls.

    Calls and their arguments are seen through. If `loose`, so are identities and reads of variables, which is
    where a model and its frozen graph differ.
    """

    def __init__(self, ops: Iterable[Operation], loose: bool) -> None:
        self.loose = loose
        self.ops: dict[str, Operation] = {}
        seen: Counter[str] = Counter()
        for op in ops:
            if not self._is_transparent(op):
                name = f"{op.graph.prefix}#{op.position}" if crossing.is_arg(op) else op.name
                name = _CALL_SEGMENTS.sub("", name)
                self.ops[f"{name}#{seen[name]}" if seen[name] else name] = op
                seen[name] += 1

    def source(self, value: Output) -> Output:
        seen = set()
        while value not in seen and self._is_transparent(op := value.op):
            seen.add(value)
            if crossing.is_arg(op):
                value = crossing.passed_to(op) or value
            elif op.bodies:
                value = next(iter(crossing.returned_as(value)), value)
            elif value.index < op.num_inputs:
                value = op.input(value.index)
        return value

    def inputs(self, op: Operation) -> list[Output]:
        inputs = op.inputs[:2] if self.loose and self.type(op) == "Gather" else op.inputs
        return [self.source(value) for value in inputs]

    def type(self, op: Operation) -> str:
        if self.loose and op.type in ("ResourceGather", "GatherV2"):
            return "Gather"
        return op.type.removeprefix("Stateless") if op.calls and self.loose else op.type

    def _is_transparent(self, op: Operation) -> bool:
        if self.loose and (op.type in _HANDS_ON or op.type == "NoOp"):
            return True
        return op.graph.kind == "call" if crossing.is_arg(op) else crossing.inlined(op) is not None


def pair_up(ours: Side, theirs: Side) -> dict[Operation, Operation]:
    """Ops pair by name. Weights, and inputs if the sides are loose, also pair by the place where they are read."""
    pairs: dict[Operation, Operation] = {}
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


def _pair_renamed(
    ours: Side, theirs: Side, pairs: dict[Operation, Operation], join: Callable[[Operation, Operation], None]
) -> None:
    """Freezing may rename ops. Pair those of one type that read the same things, starting from a lone input."""
    inputs = [[op for op in side.ops.values() if op.type in PLACEHOLDERS] for side in (ours, theirs)]
    if len(inputs[0]) == len(inputs[1]) == 1:
        join(inputs[0][0], inputs[1][0])

    def reading(op: Operation, side: Side, known: Callable[[Operation], Operation | None]) -> tuple[object, ...]:
        return side.type(op), *(
            None if v.op.type in WEIGHTS else (known(v.op) or v.op, v.index) for v in side.inputs(op)
        )

    waiting: dict[tuple[object, ...], list[Operation]] = {}
    taken = set(pairs.values())
    for op in reversed(crossing.dependency_order(theirs.ops.values())):
        if op.num_inputs and op not in taken:
            waiting.setdefault(reading(op, theirs, lambda op: op), []).append(op)
    for op in crossing.dependency_order(ours.ops.values()):
        if op.num_inputs and op not in pairs and (same := waiting.get(reading(op, ours, pairs.get))):
            join(op, same.pop())
