"""What changed between two models: signatures, ops, weights and values."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from tfinspect import notes
from tfinspect.compare.matching import WEIGHTS, Side, pair_up
from tfinspect.compare.stored_values import WeightComparer
from tfinspect.formats.tensorflow.attrs import Attrs
from tfinspect.formats.tensorflow.bodies import node_of
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Operation, Output
from tfinspect.run.opened import Opened
from tfinspect.signatures import ports
from tfinspect.signatures.guesses import guessed
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.tolerance import Tolerance
from tfinspect.text import count
from tfinspect.variables import weights
from tfinspect.variables.state import is_resource

_KINDS = ("signature", "op", "weight", "value")
_INCIDENTAL_ATTRS = frozenset(("shared_name", "debug_name", "config_proto", "config", "executor_type", "token"))


class Change(NamedTuple):
    kind: str  # one of _KINDS
    change: str  # "added", "removed" or "changed"
    name: str
    detail: str
    arrays: tuple[Array, ...] = ()  # for a value: the two results


class Comparison:
    """Two models' ops for one signature each, paired."""

    def __init__(self, ours: Opened, theirs: Opened, keys: tuple[str | None, str | None]) -> None:
        self.models = (ours, theirs)
        has_variables = [not VARIABLES.isdisjoint(each.stored.graph.body.types) for each in self.models]
        loose = ours.stored.file.kind != theirs.stored.file.kind or has_variables[0] != has_variables[1]
        self.sides = [Side(_ops(each, key, loose), loose) for each, key in zip(self.models, keys, strict=True)]
        self.pairs = pair_up(*self.sides)


def _ops(opened: Opened, key: str | None, loose: bool) -> list[Operation]:
    """What a signature needs, with the initialisers of its tables. Without one, every op."""
    stored = opened.stored
    if key is None and not loose:
        return stored.graph.expanded()
    found = guessed(stored) if key is None else ports.of_signature(stored, stored.signatures[key])
    targets: list[Output | Operation] = [port.output for port in found.outputs if port.output]
    tables = [op for op in Needs(targets).ops if is_resource(op) and op.type not in VARIABLES]
    targets += [sink for op in tables for sink in opened.state.initialisers(op)]
    return Needs(targets).in_stored_order(stored.graph)


def chosen_keys(ours: Opened, theirs: Opened) -> tuple[str | None, str | None]:
    a, b = (each.names.signature.key if each.names.signature else None for each in (ours, theirs))
    return (a, a if a in theirs.stored.signatures and b is None else b)


def structural_changes(ours: Opened, theirs: Opened, tolerance: Tolerance, every_signature: bool) -> list[Change]:
    keys = [chosen_keys(ours, theirs)]
    changes: list[Change] = []
    a, b = ours.stored.signatures, theirs.stored.signatures
    if every_signature and (a or b) and ours.stored.file.kind == theirs.stored.file.kind:
        changes += [Change("signature", "removed", key, "") for key in a if key not in b]
        changes += [Change("signature", "added", key, "") for key in b if key not in a]
        keys = [(key, key) for key in a if key in b] or keys
    values = WeightComparer(ours, theirs, tolerance)
    with notes.progress("Comparing"):
        for pair in keys:
            if pair[0] and pair[1]:
                changes += _signature_changes(ours, theirs, pair[0], pair[1])
            changes += _graph_changes(Comparison(ours, theirs, pair), values)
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


def _graph_changes(comparison: Comparison, values: WeightComparer) -> Iterator[Change]:
    (ours, theirs), pairs = comparison.sides, comparison.pairs
    for a, b in ((op, pairs[op]) for op in ours.ops.values() if op in pairs):
        if not {a.type, b.type} <= WEIGHTS and (detail := "; ".join(_op_differences(a, b, comparison))):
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


def _op_differences(a: Operation, b: Operation, comparison: Comparison) -> Iterator[str]:
    (ours, theirs), pairs = comparison.sides, comparison.pairs
    if ours.type(a) != theirs.type(b) and not (a.calls and b.calls and not a.calls[0].attr):
        yield f"{a.type} became {b.type}"
    before, after = ours.inputs(a), theirs.inputs(b)
    if len(before) != len(after):
        yield f"{count(len(before), 'input')} became {len(after)}"
    for slot, (x, y) in enumerate(zip(before, after, strict=False)):
        if (pairs[x.op] is not y.op or x.index != y.index) if x.op in pairs else x.name != y.name:
            yield f"input {slot} was {x.name}, and is {y.name}"
    if not ours.loose:
        waits = [
            {pairs.get(op, op).name for op in a.control_inputs if not op.bodies},
            {op.name for op in b.control_inputs if not op.bodies},
        ]
        if waits[0] != waits[1]:
            yield f"control inputs changed: {', '.join(sorted(waits[0] ^ waits[1]))}"
        if a.device != b.device:
            yield f"the device '{a.device}' became '{b.device}'"
    if a.type == b.type:
        old, new = _attrs(a, comparison.models[0]), _attrs(b, comparison.models[1])
        for name in sorted(old | new):
            if old.get(name) != new.get(name):
                yield f"{name} was {_shown(a, old.get(name))}, and is {_shown(b, new.get(name))}"


def _attrs(op: Operation, opened: Opened) -> dict[str, Any]:
    """The attributes that decide what an op computes, with defaults filled in."""
    definition = opened.stored.registry.get(op.type)
    found = {a.name: a.default_value for a in definition.attr if a.HasField("default_value")} if definition else {}
    skipped = _INCIDENTAL_ATTRS | {call.attr for call in op.calls}
    return {k: v for k, v in (found | dict(node_of(op).attr.items())).items() if k[:1] != "_" and k not in skipped}


def _shown(op: Operation, value: Any) -> str:
    attrs = op.attrs
    decoded = attrs.decode(value) if value is not None and isinstance(attrs, Attrs) else "absent"
    return shape_text(decoded) if value is not None and value.HasField("shape") else str(decoded)


def _asset_changes(ours: Opened, theirs: Opened) -> Iterator[Change]:
    import filecmp

    old, new = ({path.name: path for path in each.stored.assets.values()} for each in (ours, theirs))
    for name in sorted(old | new) if ours.stored.file.kind == theirs.stored.file.kind else ():
        if name not in old or name not in new:
            yield Change("weight", "added" if name in new else "removed", f"assets/{name}", "an asset file")
            continue
        same = old[name].is_file() == new[name].is_file()
        with suppress(OSError):
            same = filecmp.cmp(old[name], new[name], shallow=False)
        if not same:
            yield Change("weight", "changed", f"assets/{name}", "the asset's content differs")
