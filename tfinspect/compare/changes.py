"""What changed between two models, without running them: signatures, ops, weights and assets."""

from collections.abc import Hashable, Iterator

from tfinspect import notes
from tfinspect.compare import interface
from tfinspect.compare.comparison import Comparison
from tfinspect.compare.interface import Keys, label, port_name
from tfinspect.compare.matching import WEIGHTS, without_calls
from tfinspect.compare.op_differences import op_differences
from tfinspect.compare.record import KINDS, Change
from tfinspect.compare.stored_values import WeightComparer, has_same_content
from tfinspect.compare.whole_layers import WholeLayers
from tfinspect.graph.calls import place
from tfinspect.model import Operation
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.tolerance import Tolerance
from tfinspect.text import count, printable
from tfinspect.variables import weights

_Located = tuple[Change, list[Operation]]  # with the ops that it is about


def interface_changes(ours: Opened, theirs: Opened, every_signature: bool) -> list[Change]:
    """Only what a caller sees: the signatures, or else the guessed inputs and outputs."""
    changes, keys = _signatures(ours, theirs, every_signature)
    for pair in keys:
        old, new = (
            m.io() if k is None else interface.ports_of(m, k) for m, k in zip((ours, theirs), pair, strict=True)
        )
        compare = interface.signature_changes if bool(pair[0]) == bool(pair[1]) else interface.converted_changes
        changes += compare(old, new)
    return changes


def structural_changes(ours: Opened, theirs: Opened, tolerance: Tolerance, every_signature: bool) -> list[Change]:
    """Compares the signatures in use, or with `every_signature` all that the two share."""
    changes, keys = _signatures(ours, theirs, every_signature)
    values = WeightComparer(ours, theirs, tolerance)
    reported: set[Hashable] = set()
    with notes.progress("Comparing"):
        for pair in keys:
            comparison = Comparison(ours, theirs, pair)
            whole = WholeLayers(comparison)
            if pair[0] and pair[1]:
                changes += interface.signature_changes(*comparison.ports)
            changes += _port_changes(comparison, whole)
            found = [
                (change, (change.kind, change.change, without_calls(change.detail), frozenset(map(place, ops))))
                for change, ops in _graph_changes(comparison, whole, values, tolerance)
            ]
            changes += [change for change, identity in found if identity not in reported]
            reported.update(identity for _, identity in found)  # another signature may call the same function
            if pair == keys[0]:
                _note_renamed(comparison)
    changes += _asset_changes(ours, theirs)
    if values.unread:
        notes.note(f"The values of {count(values.unread, 'variable')} were not compared: neither model has them.")
    return sorted(dict.fromkeys(changes), key=lambda change: KINDS.index(change.kind))


def _signatures(ours: Opened, theirs: Opened, every_signature: bool) -> tuple[list[Change], list[Keys]]:
    """The signatures that came or went, and those to compare, with the one in use first."""
    chosen, a, b = interface.chosen_keys(ours, theirs), ours.stored.signatures, theirs.stored.signatures
    if not (every_signature and ours.stored.kind == theirs.stored.kind):
        return [], [chosen]
    changes = [Change("signature", "removed", key, "") for key in a if key not in b]
    changes += [Change("signature", "added", key, "") for key in b if key not in a]
    shared: list[Keys] = [(key, key) for key in a if key in b]
    return changes, sorted(shared, key=lambda pair: pair != chosen) or [chosen]


def _port_changes(comparison: Comparison, whole: WholeLayers) -> Iterator[Change]:
    """Ports that lead to other ops than they did, and without a signature, those that callers must name anew."""
    (ours, theirs), (old, new) = comparison.sides, comparison.ports
    for noun, pairs in (("input", comparison.inputs), ("output", comparison.outputs)):
        for a, b in pairs:
            if a.output and b.output:
                x, y = ours.source(a.output), theirs.source(b.output)
                if x.op in comparison.pairs and y.op in comparison.twins and whole.is_rewired(x, y):
                    detail = f"the {noun} was {x.name}, and is {comparison.our_name(y)}"
                    yield Change("signature", "changed", port_name(old, label(a)), detail)
    if not (ours.loose or old.signature or new.signature):
        for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
            ends = {port.output.op for port in after if port.output}
            for op in dict.fromkeys(port.output.op for port in before if port.output):
                if (twin := comparison.pairs.get(op)) and twin in ends and twin.name != op.name:
                    yield Change("signature", "changed", op.name, f"the {noun} is now named {twin.name}")


def _graph_changes(
    comparison: Comparison, whole: WholeLayers, values: WeightComparer, tolerance: Tolerance
) -> Iterator[_Located]:
    (ours, theirs), pairs, names = comparison.sides, comparison.pairs, comparison.layers
    for a, b in ((op, pairs[op]) for op in ours.ops.values() if op in pairs):
        differences = () if {a.type, b.type} <= WEIGHTS else op_differences(a, b, comparison, whole, tolerance)
        for kind, detail in (("op", "; ".join(differences)), ("weight", values.difference(a, b))):
            if detail:
                yield Change(kind, "changed", a.name, detail).having(names[0].of(a)), [a, b]
    yield from whole.changes()
    kept: dict[str | None, str | None] = {}  # from their names of layers to ours
    if len(pairs) < len(theirs.ops):
        kept = {names[1].of(b): names[0].of(a) for a, b in pairs.items() if a.type not in WEIGHTS} | {None: None}
    for side, matched, change in ((ours, pairs, "removed"), (theirs, comparison.twins, "added")):
        read = {value.op for op in side.ops.values() for value in side.inputs(op)} if side.loose else None
        for op in (op for op in side.ops.values() if op not in matched and not whole.holds(op)):
            layer = names[0].of(op) if side is ours else kept.get(names[1].of(op)) or names[1].of(op)
            if op.type not in WEIGHTS:
                yield Change("op", change, op.name, op.type).having(layer), [op]
            elif read is None or op in read:
                for weight in weights.weights_among([op]):
                    detail = f"{weight.dtype} {shape_text(weight.shape)}"
                    yield Change("weight", change, op.name, detail).having(layer), [op]


def _note_renamed(comparison: Comparison) -> None:
    ours, theirs = ({op: name for name, op in side.ops.items()} for side in comparison.sides)
    computing = ((a, b) for a, b in comparison.pairs.items() if a.num_inputs and a.type != "ReadVariableOp")
    if not comparison.sides[0].loose and (
        renamed := [(ours[a], theirs[b]) for a, b in computing if ours[a] != theirs[b]]
    ):
        old, new = map(printable, renamed[0])
        notes.note(f"Paired {count(len(renamed), 'op')} by structure, under other names: {old} is {new}.")


def _asset_changes(ours: Opened, theirs: Opened) -> Iterator[Change]:
    for each in (ours, theirs):
        each.stored.asset_snapshot.verify()
    old, new = ({path.name: path for path in each.stored.assets.values()} for each in (ours, theirs))
    for name in sorted(old | new) if ours.stored.kind == theirs.stored.kind else ():
        if name not in old or name not in new:
            yield Change("weight", "added" if name in new else "removed", f"assets/{name}", "an asset file")
            continue
        if not has_same_content(old[name], new[name]):
            yield Change("weight", "changed", f"assets/{name}", "the asset's content differs")
