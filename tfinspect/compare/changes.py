"""What changed between two models, without running them: signatures, ops, weights and assets."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tfinspect import notes
from tfinspect.compare.comparison import Comparison, chosen_keys
from tfinspect.compare.matching import WEIGHTS
from tfinspect.compare.op_differences import op_differences
from tfinspect.compare.stored_values import WeightComparer
from tfinspect.run.opened import Opened
from tfinspect.signatures import ports
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.tolerance import Tolerance
from tfinspect.text import count
from tfinspect.variables import weights

_KINDS = ("signature", "op", "weight", "value")


class Change(NamedTuple):
    """One difference, from our model to theirs."""

    kind: str  # "signature", "op", "weight" or "value"
    change: str  # "added", "removed" or "changed"
    name: str
    detail: str
    arrays: tuple[Array, ...] = ()  # for a value: the two results


def structural_changes(ours: Opened, theirs: Opened, tolerance: Tolerance, every_signature: bool) -> list[Change]:
    """Compares the signatures in use, or with `every_signature` all that the two share."""
    keys = [chosen_keys(ours, theirs)]
    changes: list[Change] = []
    a, b = ours.stored.signatures, theirs.stored.signatures
    if every_signature and (a or b) and ours.stored.kind == theirs.stored.kind:
        changes += [Change("signature", "removed", key, "") for key in a if key not in b]
        changes += [Change("signature", "added", key, "") for key in b if key not in a]
        keys = [(key, key) for key in a if key in b] or keys
    values = WeightComparer(ours, theirs, tolerance)
    with notes.progress("Comparing"):
        for pair in keys:
            if pair[0] and pair[1]:
                changes += _signature_changes(ours, theirs, pair[0], pair[1])
            changes += _graph_changes(Comparison(ours, theirs, pair), values, tolerance)
    changes += _asset_changes(ours, theirs)
    if values.unread:
        notes.note(f"The values of {count(values.unread, 'variable')} were not compared: neither model has them.")
    return sorted(dict.fromkeys(changes), key=lambda change: _KINDS.index(change.kind))


def _signature_changes(ours: Opened, theirs: Opened, our_key: str, their_key: str) -> Iterator[Change]:
    old, new = (ports.of_signature(m.stored, m.stored.signatures[k]) for m, k in ((ours, our_key), (theirs, their_key)))
    for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        was, now = ({port.key: f"{port.dtype} {shape_text(port.shape)}" for port in side} for side in (before, after))
        for key in was | now:
            if was.get(key) != now.get(key):
                change = "added" if key not in was else "removed" if key not in now else "changed"
                detail = " became ".join(filter(None, (was.get(key), now.get(key))))
                yield Change("signature", change, f"{our_key}/{key}", f"{noun} {detail}")


def _graph_changes(comparison: Comparison, values: WeightComparer, tolerance: Tolerance) -> Iterator[Change]:
    (ours, theirs), pairs = comparison.sides, comparison.pairs
    for a, b in ((op, pairs[op]) for op in ours.ops.values() if op in pairs):
        if not {a.type, b.type} <= WEIGHTS and (detail := "; ".join(op_differences(a, b, comparison, tolerance))):
            yield Change("op", "changed", a.name, detail)
        if content := values.difference(a, b):
            yield Change("weight", "changed", a.name, content)
    for side, matched, change in ((ours, pairs.keys(), "removed"), (theirs, set(pairs.values()), "added")):
        read = {value.op for op in side.ops.values() for value in side.inputs(op)} if side.loose else None
        for op in (op for op in side.ops.values() if op not in matched):
            if op.type not in WEIGHTS:
                yield Change("op", change, op.name, op.type)
            elif read is None or op in read:
                for weight in weights.weights_among([op]):
                    yield Change("weight", change, op.name, f"{weight.dtype} {shape_text(weight.shape)}")


def _asset_changes(ours: Opened, theirs: Opened) -> Iterator[Change]:
    import filecmp

    for each in (ours, theirs):
        each.stored.asset_snapshot.verify()
    old, new = ({path.name: path for path in each.stored.assets.values()} for each in (ours, theirs))
    for name in sorted(old | new) if ours.stored.kind == theirs.stored.kind else ():
        if name not in old or name not in new:
            yield Change("weight", "added" if name in new else "removed", f"assets/{name}", "an asset file")
            continue
        same = old[name].is_file() == new[name].is_file()
        with suppress(OSError):
            same = filecmp.cmp(old[name], new[name], shallow=False)
        if not same:
            yield Change("weight", "changed", f"assets/{name}", "the asset's content differs")
