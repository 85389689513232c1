"""Where a checkpoint keeps the state of a graph that has no saver ops to say so, going by TensorFlow's names."""

import re
from collections.abc import Mapping, Sequence

from tfinspect.formats.checkpoint.index import Entry
from tfinspect.model import Operation
from tfinspect.variables.resources import resource_key, variable_type
from tfinspect.variables.saver import Saved

_PART = re.compile(r"(.+)/part_(\d+)")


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
    """The names that a saver may have used for a table, the surest first. It leaves out the scopes."""
    return [table.name, resource_key(table)[1], table.name.rpartition("/")[2]]
