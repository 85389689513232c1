"""Pairing ops by their place in the graph.

Pairs spread from those that are certain to the ops that they read and that read them, by the surest mark first. A poor
pairing can only add rows to a diff: every pair is compared afterwards, its wiring included.
"""

import heapq
from collections.abc import Callable, Hashable, Iterable
from itertools import count

from tfinspect.compare.ports import numbers, stem
from tfinspect.compare.structure.by_name import WEIGHTS, LayerNames, Pairs, Side
from tfinspect.compare.structure.fingerprints import Checksums, Fingerprint, Fingerprints, sure_names
from tfinspect.graph.calls import is_arg
from tfinspect.graph.order import dependency_order
from tfinspect.model import Operation, Output

_BY_VALUES = [Fingerprint._fields.index(mark) for mark in ("learned", "own_learned")]
_BY_FORM = [at for at in range(len(Fingerprint._fields)) if at not in _BY_VALUES]
_BY_STEM = Fingerprint._fields.index("stem")


class Wired:
    """One side's ops, with their marks and their edges in both directions."""

    def __init__(self, side: Side, layers: LayerNames, checksums: Checksums | None) -> None:
        fingerprints = Fingerprints(side, layers, checksums)
        self.side, self.marks, self.layer_mates = side, fingerprints.marks, fingerprints.layer_mates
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
        # Weights, and the ops that only fetch them, take their partners from their readers.
        self.computing = [op for op in self.ordered if plain.source(Output(op, 0)).op.role not in WEIGHTS]


def pair_by_structure(ours: Wired, theirs: Wired, ends: Iterable[tuple[Operation, Operation]]) -> Pairs:
    """`ends` are the ops behind the inputs and outputs that the two models share."""
    pairing = _Pairing(ours, theirs)
    sure = sure_names(theirs.side)
    for name, op in sure_names(ours.side).items():
        if name in sure:
            pairing.join(op, sure[name])
    for mark in _BY_VALUES:
        pairing.join_alike(mark, only_unique=True)
    ends = list(ends)
    for mark in _BY_FORM:
        for a, b in ends:
            if a in ours.marks and b in theirs.marks and ours.marks[a][mark] == theirs.marks[b][mark]:
                pairing.join(a, b)
        pairing.spread(mark)
        if mark <= _BY_STEM:
            pairing.join_alike(mark, only_unique=True)
            pairing.spread(mark)
    for mark in (mark for mark in _BY_FORM if mark <= _BY_STEM):
        pairing.join_alike(mark, only_unique=False)
    pairing.join_replaced()
    pairing.join_unread()
    return pairing.pairs


class _Pairing:
    def __init__(self, ours: Wired, theirs: Wired) -> None:
        self.pairs: Pairs = {}
        self._ours, self._theirs = ours, theirs
        self._taken: set[Operation] = set()
        self._waiting: list[tuple[int, bool, int, Operation]] = []  # a heap of where to spread: mark, upstream, turn
        self._turns = count()

    def join(self, a: Operation, b: Operation) -> None:
        """Pair two ops. If they have one role in layers of one form, those layers pair whole."""
        if a in self.pairs or b in self._taken:
            return
        self._add(a, b)
        ours, theirs = self._ours, self._theirs
        if ours.marks[a].renamed_layer == theirs.marks[b].renamed_layer:
            roles = {theirs.marks[op].renamed_layer: op for op in theirs.layer_mates.get(b, ())}
            for op in ours.layer_mates.get(a, ()):
                if other := roles.get(ours.marks[op].renamed_layer):
                    self._add(op, other)

    def _add(self, a: Operation, b: Operation) -> None:
        if a not in self.pairs and b not in self._taken:
            self.pairs[a] = b
            self._taken.add(b)
            for upstream in (False, True):
                heapq.heappush(self._waiting, (_BY_FORM[0], upstream, next(self._turns), a))

    def spread(self, weakest: int = _BY_FORM[-1]) -> None:
        """Pair the neighbours of pairs, for as long as they share a mark that is no weaker than this one."""
        while self._waiting and self._waiting[0][0] <= weakest:
            mark, upstream, turn, a = heapq.heappop(self._waiting)
            before, after = self._neighbours(a, upstream)
            if before and after:
                self._join_groups(before, after, mark)
                if mark < _BY_FORM[-1]:
                    heapq.heappush(self._waiting, (mark + 1, upstream, turn, a))

    def join_alike(self, mark: int, only_unique: bool) -> None:
        """Pair ops that share a mark, wherever they are. Several that share one pair in the order of the data."""
        before, after = (
            _grouped((wired.marks[op][mark], op) for op in wired.computing if op not in paired)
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
        """Pair an op with one of another type that reads the same, and has the same readers or a like scope."""

        def places(op: Operation, wired: Wired, twin: Callable[[Operation], Operation | None]) -> list[Hashable]:
            reads = tuple((twin(value.op), value.index) for value in wired.reads[op] if value.op.role not in WEIGHTS)
            readers = frozenset((twin(reader), slot) for reader, _, slot in wired.readers.get(op, ()))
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
        """The rest pair by stem and order, or by name, unless they came or went with an op that reads them."""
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

    def _neighbours(self, a: Operation, upstream: bool) -> list[list[tuple[Hashable, Operation]]]:
        """On each side, the ops next to a pair that have no partner yet, each with the edge that leads there."""
        found = []
        for op, wired, paired in ((a, self._ours, self.pairs), (self.pairs[a], self._theirs, self._taken)):
            edges: list[tuple[Hashable, Operation]]
            if upstream:
                edges = [(slot, value.op) for slot, value in enumerate(wired.reads[op])]
            else:
                edges = [((index, slot), reader) for reader, index, slot in wired.readers.get(op, ())]
            found.append([(edge, other) for edge, other in edges if other in wired.marks and other not in paired])
        return found

    def _join_groups(
        self, before: list[tuple[Hashable, Operation]], after: list[tuple[Hashable, Operation]], mark: int
    ) -> None:
        ours = _grouped(((edge, self._ours.marks[op][mark]), op) for edge, op in before)
        theirs = _grouped(((edge, self._theirs.marks[op][mark]), op) for edge, op in after)
        for key, ops in ours.items():
            if len(ops) == len(others := theirs.get(key, [])) == 1:
                self.join(ops[0], others[0])


def _grouped(items: Iterable[tuple[Hashable, Operation]]) -> dict[Hashable, list[Operation]]:
    groups: dict[Hashable, list[Operation]] = {}
    for key, op in items:
        if key is not None:
            groups.setdefault(key, []).append(op)
    return groups
