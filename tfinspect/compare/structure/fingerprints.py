"""What an op can be recognised by in another model, when it has been renumbered or renamed."""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from tfinspect.compare.port_matching import numbers, stem
from tfinspect.compare.structure.by_name import WEIGHTS, LayerNames, Side, name_inside
from tfinspect.graph import weights
from tfinspect.graph.calls import is_arg
from tfinspect.model import Operation
from tfinspect.run.opened import Opened


class Fingerprint(NamedTuple):
    """From the most specific field to the least. Ops that agree in a field may match; None agrees with nothing."""

    learned: Hashable  # the values of the parameters that its layer reads, and its role there
    own_learned: Hashable  # those of the parameters that it reads itself
    same_layer: Hashable  # its role in a layer of the same stem, with the same ops and the same shapes of weights
    renamed_layer: Hashable  # the same, whatever the layer is called
    stem_and_shapes: Hashable
    stem: Hashable
    type: Hashable


class Checksums:
    """Tells weights apart by their values. A variable's checksum is in the checkpoint's index, so it is not read."""

    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._known: dict[Operation, int | None] = {}

    def of(self, op: Operation) -> int | None:
        """None for an op without parameters, or without a stored value."""
        if op not in self._known:
            found = [weight for weight in weights.weights_among([op]) if weight.parameters]
            self._known[op] = self._opened.backend.checksum(found[0]) if found else None
        return self._known[op]


class Fingerprints:
    """The fingerprints of a side's ops. Without `checksums`, the fields that depend on weights' values are None."""

    def __init__(self, side: Side, layers: LayerNames, checksums: Checksums | None) -> None:
        self._side, self._checksums = side, checksums
        # A weight matches whichever is read in its place.
        self.of = {op: Fingerprint(None, None, *["weight"] * 5) for op in side.ops.values() if op.role in WEIGHTS}
        self.layer_ops: dict[Operation, list[Operation]] = {}
        members: dict[tuple[bool, str], list[tuple[str, Operation]]] = {}
        for name, op in side.ops.items():
            if op.role not in WEIGHTS:
                layer = layers.of(op)
                scope = layer or name.rpartition("/")[0]
                members.setdefault((bool(layer), scope), []).append((name_inside(scope, name), op))
        for (is_layer, scope), named in members.items():
            self._add_scope(scope, sorted(named, key=lambda each: numbers(each[0])), is_layer)
            if is_layer:
                ops = [op for _, op in named]
                self.layer_ops |= dict.fromkeys(ops, ops)

    def _add_scope(self, scope: str, named: list[tuple[str, Operation]], is_layer: bool) -> None:
        """An op's role is its stem and type, and in a layer also its number among the ops that share those."""
        side, plain = self._side, Side((), loose=True)
        seen: Counter[Hashable] = Counter()
        facts = []
        for name, op in named:
            read = [source.op for value in op.inputs if (source := plain.source(value)).op.role in WEIGHTS]
            shapes = tuple(weight.shape for weight in weights.weights_among(read))
            values = tuple(filter(None, map(self._checksums.of, read))) if self._checksums else ()
            kind = (side.home(op)[1], op.position) if is_arg(op) else side.type(op)
            seen[family := (stem(name), kind)] += is_layer
            facts.append((op, kind, family, (family, seen[family]), shapes, values))
        form = hash(frozenset((role, shapes) for *_, role, shapes, _ in facts))
        learned = frozenset((role, values) for *_, role, _, values in facts if values)
        for op, kind, family, role, shapes, values in facts:
            self.of[op] = Fingerprint(
                learned=(role, form, hash(learned)) if learned else None,
                own_learned=(kind, values) if values else None,
                same_layer=(stem(scope), role, form),
                renamed_layer=(role, form),
                stem_and_shapes=(stem(scope), family, shapes),
                stem=(stem(scope), family),
                type=kind,
            )


def stable_names(side: Side) -> dict[str, Operation]:
    """The ops, by stem, that cannot have been renumbered: no other op or scope has the same stem."""
    paths = {name[:at] for name in side.ops for at, letter in enumerate(name) if letter == "/"} | set(side.ops)
    stems = {path: stem(path) for path in paths}
    uses = Counter(stems.values())
    return {
        stems[name]: op
        for name, op in side.ops.items()
        if op.role not in WEIGHTS
        if all(uses[stems[name[:at]]] == 1 for at, letter in enumerate(name + "/") if letter == "/")
    }
