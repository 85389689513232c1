"""Matching ops by their position in the graph.

Matching starts from the certain pairs and spreads to their producers and consumers, trying the most specific field of
`Fingerprint` first. A `level` is the index of such a field. A poor matching can only add rows to a diff, as every pair
is compared afterwards, edges included.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable
from itertools import count

from tfinspect.compare.port_matching import numbers, stem
from tfinspect.compare.structure.by_name import WEIGHTS, LayerNames, Pairs, Side
from tfinspect.compare.structure.fingerprints import Checksums, Fingerprint, Fingerprints, stable_names
from tfinspect.graph.calls import is_arg
from tfinspect.graph.order import dependency_order
from tfinspect.model import Operation, Output

_Edges = list[tuple[Hashable, Operation]]  # neighbouring ops, each with the edge that leads to it
_BY_VALUES = [Fingerprint._fields.index(field) for field in ("learned", "own_learned")]
_BY_FORM = [at for at in range(len(Fingerprint._fields)) if at not in _BY_VALUES]
_BY_STEM = Fingerprint._fields.index("stem")


class Wired:
    """One side's ops, with their fingerprints and their edges in both directions."""

    def __init__(self, side: Side, layers: LayerNames, checksums: Checksums | None) -> None:
        found = Fingerprints(side, layers, checksums)
        self.side, self.fingerprints, self.layer_ops = side, found.of, found.layer_ops
        self.names = {op: name for name, op in side.ops.items()}
        self.ordered = dependency_order(side.ops.values())
        self.reads = {op: [*side.inputs(op), *side.results(op)] for op in self.ordered}
        self.readers: dict[Operation, list[tuple[Operation, int, int]]] = {}  # with the output's and the input's index
        for op in self.ordered:
            if is_arg(op) and op.graph.caller:
                self.reads[op] = [Output(op.graph.caller, 0)]
            for slot, value in enumerate(self.reads[op]):
                self.readers.setdefault(value.op, []).append((op, value.index, slot))
        plain = Side((), loose=True)
        # Weights, and the ops that only read them, are matched through their consumers.
        self.computing = [op for op in self.ordered if plain.source(Output(op, 0)).op.role not in WEIGHTS]


def pair_by_structure(ours: Wired, theirs: Wired, ends: Iterable[tuple[Operation, Operation]]) -> Pairs:
    """`ends` are the ops behind the inputs and outputs that the two models share."""
    pairing = _Pairing(ours, theirs)
    stable = stable_names(theirs.side)
    for name, op in stable_names(ours.side).items():
        if name in stable:
            pairing.join(op, stable[name])
    for level in _BY_VALUES:
        pairing.join_alike(level, only_unique=True)
    ends = [(a, b) for a, b in ends if a in ours.fingerprints and b in theirs.fingerprints]
    for level in _BY_FORM:
        for a, b in ends:
            if ours.fingerprints[a][level] == theirs.fingerprints[b][level]:
                pairing.join(a, b)
        pairing.spread(level)
        if level <= _BY_STEM:
            pairing.join_alike(level, only_unique=True)
            pairing.spread(level)
    for level in (level for level in _BY_FORM if level <= _BY_STEM):
        pairing.join_alike(level, only_unique=False)
    pairing.join_replaced()
    pairing.join_unread()
    return pairing.pairs


class _Pairing:
    def __init__(self, ours: Wired, theirs: Wired) -> None:
        self.pairs: Pairs = {}
        self._ours, self._theirs = ours, theirs
        self._taken: set[Operation] = set()
        self._waiting: list[tuple[int, bool, int, Operation]] = []  # a heap of where to spread: level, upstream, order
        self._serials = count()

    def join(self, a: Operation, b: Operation) -> None:
        """Match two ops. If they have the same role in layers of the same form, match those layers op for op."""
        if a in self.pairs or b in self._taken:
            return
        self._add(a, b)
        ours, theirs = self._ours, self._theirs
        if ours.fingerprints[a].renamed_layer == theirs.fingerprints[b].renamed_layer:
            roles = {theirs.fingerprints[op].renamed_layer: op for op in theirs.layer_ops.get(b, ())}
            for op in ours.layer_ops.get(a, ()):
                if other := roles.get(ours.fingerprints[op].renamed_layer):
                    self._add(op, other)

    def _add(self, a: Operation, b: Operation) -> None:
        if a not in self.pairs and b not in self._taken:
            self.pairs[a] = b
            self._taken.add(b)
            for upstream in (False, True):
                heapq.heappush(self._waiting, (_BY_FORM[0], upstream, next(self._serials), a))

    def spread(self, weakest: int = _BY_FORM[-1]) -> None:
        """Match the neighbours of matched ops, for as long as their fingerprints agree at `weakest` or better."""
        while self._waiting and self._waiting[0][0] <= weakest:
            level, upstream, serial, a = heapq.heappop(self._waiting)
            before, after = self._neighbours(a, upstream)
            if before and after:
                self._join_groups(before, after, level)
                if level < _BY_FORM[-1]:
                    heapq.heappush(self._waiting, (level + 1, upstream, serial, a))

    def join_alike(self, level: int, only_unique: bool) -> None:
        """Match ops whose fingerprints agree at a level, wherever they are. Several match in dependency order."""
        before, after = (
            _grouped((wired.fingerprints[op][level], op) for op in wired.computing if op not in paired)
            for wired, paired in ((self._ours, self.pairs), (self._theirs, self._taken))
        )
        for key, ops in before.items():
            others = after.get(key, [])
            if not only_unique:
                free = (b for b in others if b not in self._taken)
                for a in ops:
                    if a not in self.pairs and (b := next(free, None)):
                        self.join(a, b)
                        self.spread()
            elif len(ops) == len(others) == 1:
                self.join(ops[0], others[0])

    def join_replaced(self) -> None:
        """Match an op with one of another type that has the same inputs, and the same consumers or a similar scope."""

        def places(op: Operation, wired: Wired, match: Callable[[Operation], Operation | None]) -> list[Hashable]:
            reads = tuple((match(value.op), value.index) for value in wired.reads[op] if value.op.role not in WEIGHTS)
            readers = frozenset((match(reader), slot) for reader, _, slot in wired.readers.get(op, ()))
            if not reads or not all(source for source, _ in reads):
                return []
            scope = (reads, stem(wired.names[op].rpartition("/")[0]))
            return [(reads, readers), scope] if readers and all(reader for reader, _ in readers) else [scope]

        free = _grouped(
            (place, op)
            for op in self._theirs.computing
            if op not in self._taken
            for place in places(op, self._theirs, lambda op: op)
        )
        for a in (op for op in self._ours.computing if op not in self.pairs):
            for place in places(a, self._ours, self.pairs.get):
                if len(others := free.get(place, [])) == 1:
                    self.join(a, others[0])
            self.spread()

    def join_unread(self) -> None:
        """The rest match by stem and order, or by name, unless they were added or removed with a consumer."""
        before, after = (
            _grouped(
                (stem(name), op)
                for name, op in sorted(wired.side.ops.items(), key=lambda each: numbers(each[0]))
                if op not in paired and all(reader in paired for reader, *_ in wired.readers.get(op, ()))
            )
            for wired, paired in ((self._ours, self.pairs), (self._theirs, self._taken))
        )
        for key, ops in before.items():
            others = after.get(key, [])
            named = {self._theirs.names[op]: op for op in others}
            for at, a in enumerate(ops):
                if b := others[at] if len(ops) == len(others) else named.get(self._ours.names[a]):
                    self.join(a, b)
        self.spread()

    def _neighbours(self, a: Operation, upstream: bool) -> list[_Edges]:
        """On each side, the ops next to a pair that have no match yet."""
        found = []
        for op, wired, paired in ((a, self._ours, self.pairs), (self.pairs[a], self._theirs, self._taken)):
            edges: _Edges
            if upstream:
                edges = [(slot, value.op) for slot, value in enumerate(wired.reads[op])]
            else:
                edges = [((index, slot), reader) for reader, index, slot in wired.readers.get(op, ())]
            found.append([(edge, near) for edge, near in edges if near in wired.fingerprints and near not in paired])
        return found

    def _join_groups(self, before: _Edges, after: _Edges, level: int) -> None:
        ours = _grouped(((edge, self._ours.fingerprints[op][level]), op) for edge, op in before)
        theirs = _grouped(((edge, self._theirs.fingerprints[op][level]), op) for edge, op in after)
        for key, ops in ours.items():
            if len(ops) == len(others := theirs.get(key, [])) == 1:
                self.join(ops[0], others[0])


def _grouped(items: Iterable[tuple[Hashable, Operation]]) -> dict[Hashable, list[Operation]]:
    groups: dict[Hashable, list[Operation]] = {}
    for key, op in items:
        if key is not None:
            groups.setdefault(key, []).append(op)
    return groups
