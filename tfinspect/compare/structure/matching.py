"""Choosing the ops of two models to compare, which are those that a signature of each needs, and matching them."""

from tfinspect.compare.port_matching import match_ports
from tfinspect.compare.ports import Keys
from tfinspect.compare.structure.by_name import WEIGHTS, LayerNames, Pairs, Side, pair_by_name
from tfinspect.compare.structure.by_position import Wired, pair_by_structure
from tfinspect.compare.structure.fingerprints import Checksums
from tfinspect.graph.needs import Needs
from tfinspect.graph.resources import is_resource
from tfinspect.graph.traits import MERGES, VARIABLES
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.run.opened import Opened


class OpMatching:
    """Two models' ops for one signature each. `pairs` maps our ops to theirs, and `reverse_pairs` theirs to ours.

    If the two are of different kinds, or only one is frozen, they are compared loosely: see `Side`.
    """

    def __init__(self, ours: Opened, theirs: Opened, keys: Keys) -> None:
        self.models, self.layers = (ours, theirs), (LayerNames(ours), LayerNames(theirs))
        has_variables = [not VARIABLES.isdisjoint(each.stored.graph.body.types) for each in self.models]
        is_lowered = [not MERGES.isdisjoint(each.stored.graph.body.types) for each in self.models]
        has_bodies = any(calls[0].kind != BodyKind.CALL for m in self.models for calls in m.stored.graph.calls.values())
        loose = ours.stored.kind != theirs.stored.kind or has_variables[0] != has_variables[1]
        loose |= has_bodies and is_lowered[0] != is_lowered[1]
        self.sides = [Side(_compared_ops(each, key, loose), loose) for each, key in zip(self.models, keys, strict=True)]
        self.ports = old, new = ours.stored.ports(keys[0]), theirs.stored.ports(keys[1])
        self.inputs = match_ports(old.inputs, new.inputs, self.models, are_inputs=True).pairs
        self.outputs = match_ports(old.outputs, new.outputs, self.models, are_inputs=False).pairs
        self._ends = [
            (self.sides[0].source(a.output), self.sides[1].source(b.output))
            for a, b in self.inputs + self.outputs
            if a.output and b.output
        ]
        self.pairs = self._best_pairs()
        self.reverse_pairs = {b: a for a, b in self.pairs.items()}

    def our_name(self, theirs: Output) -> str:
        """What our model calls one of their outputs, if it has that op."""
        return Output(self.reverse_pairs.get(theirs.op, theirs.op), theirs.index).name

    def _best_pairs(self) -> Pairs:
        """By name, by structure, or by structure and the weights' values: the first that is exact, or else the best."""
        tried = [pair_by_name(*self.sides)]
        checksums = [Checksums(model) for model in self.models]
        ends = [(a.op, b.op) for a, b in self._ends]
        mismatches = [self._mismatches(tried[0])]
        for known in ([None, None], checksums):
            if mismatches[-1]:
                ours, theirs = (Wired(self.sides[at], self.layers[at], known[at]) for at in (0, 1))
                tried.append(pair_by_structure(ours, theirs, ends))
                mismatches.append(self._mismatches(tried[-1]))
        if not mismatches[-1]:
            return tried[-1]
        old, new = checksums
        reweighted = [sum(old.of(a) != new.of(b) for a, b in pairs.items() if a.role in WEIGHTS) for pairs in tried]
        return tried[min(range(len(tried)), key=lambda at: mismatches[at] + reweighted[at])]

    def _mismatches(self, pairs: Pairs) -> int:
        """How many ops have no match, or one of another type, and how many edges lead elsewhere."""
        ours, theirs = self.sides
        total = len(ours.ops) + len(theirs.ops) - 2 * len(pairs)
        edges = list(self._ends)
        for a, b in pairs.items():
            total += ours.type(a) != theirs.type(b) and not {a.role, b.role} <= WEIGHTS
            edges += zip(ours.inputs(a), theirs.inputs(b), strict=False)
            edges += ((x, y) for x, y in zip(ours.results(a), theirs.results(b), strict=False) if x.op in pairs)
        return total + sum(pairs.get(x.op) is not y.op or x.index != y.index for x, y in edges)


def _compared_ops(opened: Opened, key: str | None, loose: bool) -> list[Operation]:
    """What a signature needs, with the initialisers of its tables and local variables. Without one, every op."""
    stored = opened.stored
    if key is None and not loose:
        return [op for op in stored.graph.expanded() if not _is_left_by_freezing(op)]
    targets: list[Output | Operation]
    if key is None:
        targets = [*stored.every_output()]
    else:
        outputs = [port.output for port in stored.ports(key).outputs if port.output]
        targets = [*outputs, *stored.run_with(outputs)]
    while True:  # an initialiser may read another resource, as a table's does the variable with its asset's path
        needs = Needs(targets)
        resources = [op for op in needs.ops if is_resource(op) and not (loose and op.type in VARIABLES)]
        further = {sink: None for op in resources for sink in opened.backend.initialisers(op) if sink not in targets}
        if not further:
            return needs.in_stored_order(stored.graph)
        targets += further


def _is_left_by_freezing(op: Operation) -> bool:
    """Freezing a loop leaves placeholders that nothing reads, in another order each time."""
    return op.name.startswith("unused_control_flow_input") and not any(value.consumers for value in op.outputs)
