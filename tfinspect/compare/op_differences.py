"""How two paired ops differ: in type, wiring, device or attributes."""

from collections.abc import Iterator

from tfinspect.compare.comparison import Comparison
from tfinspect.compare.stored_values import quantization_difference
from tfinspect.compare.whole_layers import WholeLayers
from tfinspect.formats.tensorflow.attrs import Constant
from tfinspect.formats.tensorflow.declared_attrs import attrs_with_defaults
from tfinspect.graph.calls import is_arg
from tfinspect.model import Operation
from tfinspect.run.opened import Opened
from tfinspect.tensors.tolerance import Tolerance, drift
from tfinspect.text import count

_INCIDENTAL_ATTRS = frozenset(("shared_name", "debug_name", "config_proto", "config", "executor_type", "token"))


def op_differences(
    a: Operation, b: Operation, comparison: Comparison, whole: WholeLayers, tolerance: Tolerance
) -> Iterator[str]:
    """Each difference between our op `a` and their op `b`, in words."""
    (ours, theirs), pairs = comparison.sides, comparison.pairs
    if ours.type(a) != theirs.type(b) and not (a.calls and b.calls and not a.calls[0].attr):
        yield f"{a.type} became {b.type}"
    before, after = ours.inputs(a), theirs.inputs(b)
    if len(before) != len(after):
        yield f"{count(len(before), 'input')} became {len(after)}"
    for slot, (x, y) in enumerate(zip(before, after, strict=False)):
        if whole.is_rewired(x, y):
            yield f"input {slot} was {x.name}, and is {comparison.our_name(y)}"
    yield from _body_differences(a, b, comparison, whole)
    if not ours.loose:
        waited, waits = ([c for c in op.control_inputs if not c.bodies and not whole.holds(c)] for op in (a, b))
        was_named = {(op in pairs, op.name) for op in waited}
        is_named = {(op in comparison.twins, comparison.twins.get(op, op).name) for op in waits}
        if was_named != is_named:
            yield f"control inputs changed: {', '.join(sorted({name for _, name in was_named ^ is_named}))}"
        if a.device != b.device:
            yield f"the device '{a.device}' became '{b.device}'"
    for x, y in zip(a.outputs, b.outputs, strict=False) if a.layout.tensors else ():  # TFLite's are no attributes
        if detail := f"{x.dtype} became {y.dtype}" if x.dtype != y.dtype else quantization_difference(x, y):
            yield f"in output {x.index}, {detail}"
    if a.type == b.type:
        old, new = _attrs(a, comparison.models[0]), _attrs(b, comparison.models[1])
        for name in sorted(old | new):
            if old.get(name) == new.get(name):
                continue
            was, now = a.attrs.get(name), b.attrs.get(name)
            if isinstance(was, Constant) and isinstance(now, Constant):
                if detail := _tensor_difference(was, now, tolerance):
                    yield f"in {name}, {detail}"
            else:
                yield f"{name} was {old.get(name, 'absent')}, and is {new.get(name, 'absent')}"


def _body_differences(a: Operation, b: Operation, comparison: Comparison, whole: WholeLayers) -> Iterator[str]:
    """How the two differ in the loop or branch that they lie in, and in what their own bodies return."""
    (ours, theirs), pairs = comparison.sides, comparison.pairs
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
                yield f"result {slot} of {before.prefix[:-1]} was {x.name}, and is {comparison.our_name(y)}"


def _tensor_difference(was: Constant, now: Constant, tolerance: Tolerance) -> str | None:
    """Tensors go by their values: a large one is stored as its place in the file, which says nothing of them."""
    if was.dtype != now.dtype:
        return f"{was.dtype} became {now.dtype}"
    if was.dtype is None or was.dtype.is_handle:
        return "the stored value differs"
    return drift(was.numpy(), now.numpy(), tolerance)


def _attrs(op: Operation, opened: Opened) -> dict[str, object]:
    """The attributes that decide what an op computes, with defaults filled in."""
    skipped = _INCIDENTAL_ATTRS | {call.attr for call in op.calls}
    attrs = op.attrs if opened.stored.kind == "tflite" else attrs_with_defaults(op, opened.stored)
    return {name: value for name, value in attrs.items() if name[:1] != "_" and name not in skipped}
