"""A note for when an input indexes a table, such as an embedding, and a `random` feed does not match its rows."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tfinspect.backends.request import Fed
from tfinspect.base import notes
from tfinspect.base.text import count, printable
from tfinspect.feeds.generate import highest_random
from tfinspect.graph.calls import is_arg, origin
from tfinspect.graph.resources import variable_type
from tfinspect.graph.traits import CONSTANTS, MERGES, SAME_ELEMENTS, VARIABLES
from tfinspect.graph.walks import Link, readers
from tfinspect.model import Operation, Output
from tfinspect.tensors.shapes import Shape

# Input 0 of these is a table, and input 1 holds indices into it.
_LOOKUPS = {"Gather", "GatherV2", "ResourceGather", "SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}
# The inputs whose numbers an op forwards, in part or in full, unchanged or brought into a range.
_CARRIED: dict[str, Container[int]] = {
    **dict.fromkeys(SAME_ELEMENTS, (0,)),
    **dict.fromkeys(("Cast", "StopGradient", "Transpose", "Slice", "SplitV", "ReverseV2", "Pad", "PadV2"), (0,)),
    **dict.fromkeys(("Gather", "GatherNd", "Unique", "ClipByValue", "FloorMod", "Abs"), (0,)),
    **dict.fromkeys(("Maximum", "Minimum"), (0, 1)),
    **dict.fromkeys(("Select", "SelectV2"), (1, 2)),  # Keras wraps indices with where(x < 0, x + rows, x)
    **dict.fromkeys(("Split", "SparseFillEmptyRows", "RaggedTensorToTensor"), (1,)),
    **dict.fromkeys(("TensorArrayScatterV3", "TensorArrayReadV3", "SparseToDense"), (2,)),
}
_CARRY_ALL = MERGES | {"Pack", "ConcatV2"}
_CARRYING_OUTPUT = {"Unique": 0, "SparseFillEmptyRows": 1, **dict.fromkeys(MERGES, 0)}


class Lookup(NamedTuple):
    op: Operation
    rows: int


def note_poor_random(
    name: str, output: Output, feeds: Mapping[Output, Fed], running: Container[Operation] | None
) -> None:
    """Say so if an input that got plain `random` indexes a table, and its numbers are not those of the table's rows.

    Only the ops in `running` count, or with None all. Of several tables, the smallest sets the range.
    """
    dtype = feeds[output].dtype
    if dtype.kind not in "iuf" or dtype.is_extended:
        return
    found = min(_lookups(output, feeds, running), key=lambda lookup: lookup.rows, default=None)
    if found is None:
        return
    if dtype.kind == "f":  # a cast rounds down, and a range of floats leaves out its high end
        reached, last, high = 0, found.rows - 1, found.rows
    else:
        reached = highest_random(dtype)
        last = high = min(found.rows - 1, np.iinfo(dtype.name).max)
    if reached == last:
        return
    tried = {0: "only 0", 1: "only 0 and 1"}.get(reached, f"0 to {reached}")
    feed = notes.spelled().feed(printable(name), f"random:0..{high}")
    place = "/".join(found.op.name.split("/")[-2:])
    notes.note(
        f"{name} indexes {count(found.rows, 'row')} at {place}, and random tries {tried}. "
        f"To draw from {'them all' if last == found.rows - 1 else f'all that {dtype} reaches'}: {feed}"
    )


def _lookups(start: Output, feeds: Mapping[Output, Fed], running: Container[Operation] | None) -> Iterator[Lookup]:
    seen, stack = {start}, [start]
    while stack:
        for link in readers(stack.pop(), cross=True):
            if running is not None and link.op not in running:
                continue
            if rows := _rows(link, feeds):
                yield Lookup(link.op, rows)
            fresh = [value for value in _carriers(link) if value not in seen and value not in feeds]
            seen.update(fresh)
            stack += fresh


def _carriers(link: Link) -> list[Output]:
    """The outputs in which the numbers that an op reads are still indices."""
    op = link.op
    if isinstance(link.onward, Output):  # a body's result, which becomes its caller's output
        return [link.onward]
    if op.type == "IdentityN":
        return [value for value in op.outputs if value.index == link.index]
    if not (is_arg(op) or op.type in _CARRY_ALL or link.index in _CARRIED.get(op.type, ())):
        return []
    only = _CARRYING_OUTPUT.get(op.type)
    return [value for value in op.outputs if value.dtype != "bool" and only in (None, value.index)]


def _rows(link: Link, feeds: Mapping[Output, Fed]) -> int | None:
    """How many rows an op chooses among by this input, if it does and the number is known."""
    op = link.op
    if op.type == "OneHot" and link.index == 0 and op.num_inputs > 1:
        return max(_constant(op.input(1)) or 0, 0)
    if op.type not in _LOOKUPS or link.index != 1:
        return None
    axis = op.attrs.get("axis", op.attrs.get("batch_dims", 0))
    if op.type == "GatherV2" and op.num_inputs > 2:
        axis = _constant(op.input(2))
    shape = _table_shape(op.input(0), feeds)
    return shape[axis] if shape and axis is not None and -len(shape) <= axis < len(shape) else None


def _constant(output: Output) -> int | None:
    op = origin(output).op
    value = op.attrs.get("value") if op.type in CONSTANTS else None
    return int(value.numpy()) if value is not None and value.shape == () and value.dtype in ("int32", "int64") else None


def _table_shape(table: Output, feeds: Mapping[Output, Fed]) -> Shape:
    """A weight states its shape. Only that of a computed table is inferred, which takes longer."""
    source = origin(table, feeds)
    if source not in feeds and source.op.type == "ReadVariableOp" and source.op.num_inputs:
        source = origin(source.op.input(0))
    if source in feeds:
        return feeds[source].array.shape
    if source.op.type in VARIABLES:
        return variable_type(source.op)[1]
    if source.op.type in CONSTANTS and "value" in source.op.attrs:
        shape: Shape = source.op.attrs["value"].shape
        return shape
    return table.shape
