"""What a model's restore ops read: which checkpoint keys, and from which path."""

import re
from collections.abc import Mapping, Sequence

from tfinspect.backends.tensorflow.checkpoint.index import Entry
from tfinspect.graph.calls import constant_strings, origin
from tfinspect.graph.resources import resource_key, variable_type
from tfinspect.graph.traits import RESTORES
from tfinspect.graph.weights import Saved
from tfinspect.model import Operation, Output

_PART = re.compile(r"(.+)/part_(\d+)")


def saved_as(value: Output) -> Saved | None:
    """The checkpoint entry that an output of a restore op gives."""
    op = value.op
    if op.type not in RESTORES or op.num_inputs < 2:
        return None
    keys = constant_strings(op.input(1)) or []
    parts = constant_strings(op.input(2)) if op.num_inputs > 2 else []
    if value.index >= len(keys) or parts is None:
        return None
    part = parts[min(value.index, len(parts) - 1)] if parts else b""
    return Saved(keys[value.index].decode(errors="replace"), part.decode(errors="replace"))


def is_default_path(value: Output) -> bool:
    """Whether a value is "model", the constant that TensorFlow gives a saver's path until a loader feeds it."""
    return constant_strings(value) == [b"model"]


def is_from_saver(value: Output) -> bool:
    """Whether a value is restored from the path that a saver is fed, and not from a fixed one as in a warm start."""
    restore = origin(value).op
    if restore.type not in RESTORES or not restore.num_inputs:
        return False
    return constant_strings(restore.input(0)) is None or is_default_path(restore.input(0))


def saved_parts(variables: Sequence[Operation], entries: Mapping[str, Entry]) -> dict[Operation, Saved]:
    """The slices that `NAME/part_0`, `NAME/part_1` and so on hold, where together they make up the entry NAME."""
    groups: dict[str, dict[int, Operation]] = {}
    for op in variables:
        if (match := _PART.fullmatch(op.name)) and match[1] in entries:
            groups.setdefault(match[1], {})[int(match[2])] = op
    found: dict[Operation, Saved] = {}
    for key, numbered in groups.items():
        parts = [numbered[number] for number in sorted(numbered)]
        slices = _slices([variable_type(op)[1] or () for op in parts], entries[key].shape)
        found |= {op: Saved(key, each) for op, each in zip(parts, slices, strict=False)}
    return found


def _slices(shapes: Sequence[Sequence[int | None]], whole: tuple[int, ...]) -> list[str]:
    """Each part's slice as a restore op takes it. Nothing, unless they fill the whole along one axis."""
    for axis in range(len(whole)):
        others = (*whole[:axis], *whole[axis + 1 :])
        if any(len(shape) != len(whole) or (*shape[:axis], *shape[axis + 1 :]) != others for shape in shapes):
            continue
        lengths = [shape[axis] or 0 for shape in shapes]
        if sum(lengths) == whole[axis]:
            spans = [f"{sum(lengths[:number])},{length}" for number, length in enumerate(lengths)]
            before, after = " ".join(map(str, whole)) + " " + "-:" * axis, ":-" * (len(whole) - axis - 1)
            return [before + span + after for span in spans]
    return []


def is_mutable_table(op: Operation) -> bool:
    return op.type.removeprefix("Anonymous").startswith(("MutableHashTable", "MutableDenseHashTable"))


def saved_tables(entries: Mapping[str, Entry]) -> list[str]:
    """The names under which a checkpoint has the keys and values of a table."""
    names = [key.removesuffix("-keys") for key in entries if key.endswith("-keys")]
    return [name for name in names if f"{name}-values" in entries]


def table_names(table: Operation) -> list[str]:
    """The names that a saver may have used for a table, the likeliest first. It leaves out the scopes."""
    return [table.name, resource_key(table)[1], table.name.rpartition("/")[2]]
