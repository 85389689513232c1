"""What changed between two models, without running them: signatures, ops, weights and assets."""

from collections.abc import Hashable, Iterator

from tfinspect.base import notes
from tfinspect.base.text import count, some
from tfinspect.compare import ports
from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Tolerance
from tfinspect.compare.ports import Keys, port_name
from tfinspect.compare.results import KINDS, Change
from tfinspect.compare.structure.by_name import WEIGHTS, Side, without_calls
from tfinspect.compare.structure.matching import OpMatching
from tfinspect.compare.structure.routes import route_difference
from tfinspect.compare.structure.stored_values import WeightComparer, has_same_content, quantization_difference
from tfinspect.compare.structure.whole_layers import WholeLayers
from tfinspect.compare.wording import by_element
from tfinspect.graph import weights
from tfinspect.graph.calls import is_arg, place
from tfinspect.graph.resources import Key, is_resource, resource_key
from tfinspect.model import Constant, Operation
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import shape_text

_INCIDENTAL_ATTRS = frozenset(
    ("shared_name", "debug_name", "config_proto", "config", "executor_type", "token", "table_id")
)

_Located = tuple[Change, list[Operation]]  # with the ops that it is about


def interface_changes(ours: Opened, theirs: Opened, every_signature: bool) -> list[Change]:
    """Only what a caller sees: the signatures, or else the guessed inputs and outputs."""
    changes, keys = _signatures(ours, theirs, every_signature)
    for pair in keys:
        old, new = (m.io() if k is None else m.stored.ports(k) for m, k in zip((ours, theirs), pair, strict=True))
        if bool(pair[0]) == bool(pair[1]):
            changes += ports.signature_changes(old, new)
        else:
            changes += ports.matched_changes(old, new, (ours, theirs))
    return changes


def structural_changes(ours: Opened, theirs: Opened, tolerance: Tolerance, every_signature: bool) -> list[Change]:
    """Compares the signatures in use, or with `every_signature` all that the two share."""
    changes, keys = _signatures(ours, theirs, every_signature)
    values = WeightComparer(ours, theirs, tolerance)
    reported: set[Hashable] = set()
    storage = _Storage()
    with notes.progress("Comparing"):
        for pair in keys:
            matching = OpMatching(ours, theirs, pair)
            whole = WholeLayers(matching)
            if (pair[0] and pair[1]) or ours.stored.tensor_names:
                changes += ports.signature_changes(*matching.ports)
            changes += _port_changes(matching, whole)
            changes += storage.changes(matching)
            found = [
                (change, (change.kind, change.change, without_calls(change.detail), frozenset(map(place, ops))))
                for change, ops in _graph_changes(matching, whole, values, tolerance)
            ]
            changes += [change for change, identity in found if identity not in reported]
            reported.update(identity for _, identity in found)  # another signature may call the same function
            if pair == keys[0]:
                _note_renamed(matching)
    changes += _asset_changes(ours, theirs)
    if values.unread:
        notes.note(f"The values of {count(values.unread, 'variable')} were not compared: neither model has them.")
    return sorted(dict.fromkeys(changes), key=lambda change: KINDS.index(change.kind))


def weight_changes(ours: Opened, theirs: Opened, tolerance: Tolerance) -> Iterator[Change]:
    """Between two files of bare weights, which pair by name."""
    old, new = ({each.name: each for each in weights.weights_among(m.stored.graph.operations)} for m in (ours, theirs))
    values = WeightComparer(ours, theirs, tolerance)
    for name, weight in (old | new).items():
        if name not in old or name not in new:
            yield Change(
                "weight", "added" if name in new else "removed", name, f"{weight.dtype} {shape_text(weight.shape)}"
            )
        elif moved := values.difference(old[name].op, new[name].op):
            yield Change("weight", "changed", name, moved.detail, relative=moved.relative)


class _Storage:
    """Handles with one name are one variable or table. So the same handles must share a name, in all signatures."""

    def __init__(self) -> None:
        self._first: list[dict[Key, tuple[Key, str]]] = [{}, {}]  # for each side's resource: the other's, and our op

    def changes(self, matching: OpMatching) -> Iterator[Change]:
        for a, b in ((a, b) for a, b in matching.pairs.items() if is_resource(a) and is_resource(b)):
            keys = resource_key(a), resource_key(b)
            for side, words in enumerate(
                ("shared its storage with {}, and no longer does", "now shares its storage with {}")
            ):
                other, first = self._first[side].setdefault(keys[side], (keys[1 - side], a.name))
                if other != keys[1 - side]:
                    detail = words.format(first if first != a.name else "its use in another signature")
                    yield Change("op", "changed", a.name, f"it {detail}", matching.layers[0].of(a))


def _signatures(ours: Opened, theirs: Opened, every_signature: bool) -> tuple[list[Change], list[Keys]]:
    """The signatures that were added or removed, and those to compare, with the one in use first."""
    chosen, a, b = ports.chosen_keys(ours, theirs), ours.stored.signatures, theirs.stored.signatures
    if not (every_signature and ours.stored.kind == theirs.stored.kind):
        others = [key for side, used in zip((a, b), chosen, strict=True) for key in side if used and key != used]
        if every_signature and (others := [key for key in others if key != "serve"]):  # Keras's copy of the default
            notes.note(f"Only one of the two has the signature {some(others)}, which is not compared.")
        return [], [chosen]
    changes = [Change("signature", "removed", key, "") for key in a if key not in b]
    changes += [Change("signature", "added", key, "") for key in b if key not in a]
    shared: list[Keys] = [(key, key) for key in a if key in b]
    return changes, sorted(shared, key=lambda pair: pair != chosen) or [chosen]


def _port_changes(matching: OpMatching, whole: WholeLayers) -> Iterator[Change]:
    """Ports that are connected to other ops than before, and, without a signature, those that were renamed."""
    (ours, theirs), (old, new) = matching.sides, matching.ports
    for noun, pairs in (("input", matching.inputs), ("output", matching.outputs)):
        for a, b in pairs:
            if a.output and b.output:
                x, y = ours.source(a.output), theirs.source(b.output)
                if x.op in matching.pairs and y.op in matching.reverse_pairs and whole.is_rewired(x, y):
                    detail = f"the {noun} was {x.name}, and is {matching.our_name(y)}"
                    yield Change("signature", "changed", port_name(old, a.label), detail)
                elif ours.loose and (how := route_difference(a.output, b.output, matching)):
                    yield Change("signature", "changed", port_name(old, a.label), f"the {noun} {how}")
    if not (ours.loose or any(port.key for port in (*old.outputs, *new.outputs))):
        for noun, before, after in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
            ends = {port.output.op for port in after if port.output}
            for op in dict.fromkeys(port.output.op for port in before if port.output):
                if (match := matching.pairs.get(op)) and match in ends and match.name != op.name:
                    yield Change("signature", "changed", op.name, f"the {noun} is now named {match.name}")


def _graph_changes(
    matching: OpMatching, whole: WholeLayers, values: WeightComparer, tolerance: Tolerance
) -> Iterator[_Located]:
    (ours, theirs), pairs, names = matching.sides, matching.pairs, matching.layers
    for a, b in ((op, pairs[op]) for op in ours.ops.values() if op in pairs):
        differences = () if {a.role, b.role} <= WEIGHTS else _op_differences(a, b, matching, whole, tolerance)
        if detail := "; ".join(differences):
            yield Change("op", "changed", a.name, detail, names[0].of(a)), [a, b]
        if moved := values.difference(a, b):
            yield Change("weight", "changed", a.name, moved.detail, names[0].of(a), relative=moved.relative), [a, b]
    yield from whole.changes()
    kept: dict[str | None, str | None] = {}  # from their names of layers to ours
    if len(pairs) < len(theirs.ops):
        kept = {names[1].of(b): names[0].of(a) for a, b in pairs.items() if a.role not in WEIGHTS} | {None: None}
    for side, matched, change in ((ours, pairs, "removed"), (theirs, matching.reverse_pairs, "added")):
        read = {value.op for op in side.ops.values() for value in side.inputs(op)} if side.loose else None
        for op in (op for op in side.ops.values() if op not in matched and not whole.holds(op)):
            layer = names[0].of(op) if side is ours else kept.get(names[1].of(op)) or names[1].of(op)
            if op.role not in WEIGHTS:
                yield Change("op", change, op.name, op.type, layer), [op]
            elif read is None or op in read:
                for weight in weights.weights_among([op]):
                    detail = f"{weight.dtype} {shape_text(weight.shape)}"
                    yield Change("weight", change, op.name, detail, layer), [op]


def _note_renamed(matching: OpMatching) -> None:
    ours, theirs = ({op: name for name, op in side.ops.items()} for side in matching.sides)
    computing = ((a, b) for a, b in matching.pairs.items() if a.num_inputs and a.type != "ReadVariableOp")
    renamed = [(ours[a], theirs[b]) for a, b in computing if ours[a] != theirs[b]]
    if renamed and not matching.sides[0].loose:
        old, new = renamed[0]
        notes.note(f"Paired {count(len(renamed), 'op')} by structure, under other names: {old} is {new}.")


def _asset_changes(ours: Opened, theirs: Opened) -> Iterator[Change]:
    for each in (ours, theirs):
        each.stored.asset_snapshot.verify()
    old, new = ({path.name: path for path in each.stored.assets.values()} for each in (ours, theirs))
    for name in sorted(old | new) if ours.stored.kind == theirs.stored.kind else ():
        if name not in old or name not in new:
            yield Change("weight", "added" if name in new else "removed", f"assets/{name}", "an asset file")
        elif not has_same_content(old[name], new[name]):
            yield Change("weight", "changed", f"assets/{name}", "the asset's content differs")


def _op_differences(
    a: Operation, b: Operation, matching: OpMatching, whole: WholeLayers, tolerance: Tolerance
) -> Iterator[str]:
    """Each difference between our op `a` and their op `b`, in words."""
    (ours, theirs), pairs = matching.sides, matching.pairs
    if ours.type(a) != theirs.type(b) and not (a.calls and b.calls and not a.calls[0].attr):
        yield f"{a.type} became {b.type}"
    before, after = ours.inputs(a), theirs.inputs(b)
    if len(before) != len(after):
        yield f"{count(len(before), 'input')} became {len(after)}"
    for slot, (x, y) in enumerate(zip(before, after, strict=False)):
        if whole.is_rewired(x, y):
            yield f"input {slot} was {x.name}, and is {matching.our_name(y)}"
        elif ours.loose and (how := route_difference(a.input(slot), b.input(slot), matching)):
            yield f"input {slot} {how}"
    if ours.loose and ours.type(a) == theirs.type(b) == "Gather" and _gather_axis(a, ours) != _gather_axis(b, theirs):
        yield f"it gathered along {_gather_axis(a, ours)}, and gathers along {_gather_axis(b, theirs)}"
    yield from _body_differences(a, b, matching, whole)
    if not ours.loose:
        waited, waits = ([c for c in op.control_inputs if not c.bodies and not whole.holds(c)] for op in (a, b))
        was_named = {(op in pairs, op.name) for op in waited}
        is_named = {(op in matching.reverse_pairs, matching.reverse_pairs.get(op, op).name) for op in waits}
        if was_named != is_named:
            yield f"control inputs changed: {', '.join(sorted({name for _, name in was_named ^ is_named}))}"
        if a.device != b.device:
            yield f"the device '{a.device}' became '{b.device}'"
    for x, y in zip(a.outputs, b.outputs, strict=False) if a.layout.tensors else ():
        if detail := f"{x.dtype} became {y.dtype}" if x.dtype != y.dtype else quantization_difference(x, y):
            yield f"in output {x.index}, {detail}"
    if a.type == b.type:
        old, new = _attrs(a, matching.models[0]), _attrs(b, matching.models[1])
        for name in sorted(old | new):
            if old.get(name) == new.get(name):
                continue
            was, now = a.attrs.get(name), b.attrs.get(name)
            if isinstance(was, Constant) and isinstance(now, Constant):
                if detail := _tensor_difference(was, now, tolerance):
                    yield f"in {name}, {detail}"
            else:
                yield f"{name} was {old.get(name, 'absent')}, and is {new.get(name, 'absent')}"


def _gather_axis(op: Operation, side: Side) -> str:
    """ResourceGather has no input for it, and takes the first axis after those of the batch."""
    axis = batch = op.attrs.get("batch_dims", 0)
    if op.num_inputs > 2:
        source = side.source(op.input(2)).op
        axis = source.attrs["value"].numpy().tolist() if source.role == "Const" else f"from {source.type}"
    return f"axis {axis}" + (f" with {batch} batch axes" if batch else "")


def _body_differences(a: Operation, b: Operation, matching: OpMatching, whole: WholeLayers) -> Iterator[str]:
    """How the two differ in the loop or branch that they are in, and in what their own bodies return."""
    (ours, theirs), pairs = matching.sides, matching.pairs
    (old, old_role), (new, new_role) = ours.home(a), theirs.home(b)
    if (old and pairs.get(old), old_role) != (new, new_role):
        places = (f"{op.name}/{role}" if op else "the top level" for op, role in ((old, old_role), (new, new_role)))
        yield "it moved from {} to {}".format(*places)
    if is_arg(a) and is_arg(b) and a.position != b.position:
        yield f"argument {a.position} became argument {b.position}"
    for before, after in zip(a.bodies, b.bodies, strict=False):
        for slot, (x, y) in enumerate(zip(before.results, after.results, strict=False)):
            x, y = ours.source(x), theirs.source(y)
            if x.op in pairs and whole.is_rewired(x, y):
                yield f"result {slot} of {before.prefix[:-1]} was {x.name}, and is {matching.our_name(y)}"


def _tensor_difference(was: Constant, now: Constant, tolerance: Tolerance) -> str | None:
    """Compares the values, as a large tensor's attribute holds only its offset in the file."""
    if was.dtype != now.dtype:
        return f"{was.dtype} became {now.dtype}"
    if was.dtype is None or was.dtype.is_handle:
        return "the stored value differs"
    return by_element(measure(was.numpy(), now.numpy(), tolerance))


def _attrs(op: Operation, opened: Opened) -> dict[str, object]:
    """The attributes that decide what an op computes, with defaults filled in."""
    skipped = _INCIDENTAL_ATTRS | {call.attr for call in op.calls}
    attrs = opened.stored.comparable_attrs(op)
    return {name: value for name, value in attrs.items() if name[:1] != "_" and name not in skipped}
