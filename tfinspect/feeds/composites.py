"""Generated parts of a sparse or ragged input, which agree with each other and with the parts that are given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import count, some
from tfinspect.feeds.generate import concrete_shape
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import FeedText, Reading, Slot, UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape, compatible, merged, shape_text


class Part(NamedTuple):
    """One input of the several that make a composite."""

    slot: Slot
    array: Array | None  # its value, if that is already known
    fill: str | None  # zeros, ones, random or a range, if it is to be generated

    def size(self, axis: int) -> int | None:
        """Its size along an axis, if the value, the user or the model gives one."""
        shape = merged(self.slot.asked, self.slot.shape) if self.array is None else self.array.shape
        return shape[axis] if shape and axis < len(shape) else None


def filled(kind: str, shape: Shape, parts: Sequence[Part], reading: Reading) -> list[Array | None]:
    """An array for each part that has a `fill`. That applies only to the values: the other parts are their indices."""
    names = some(part.slot.name for part in parts)
    try:
        return _filled(kind, shape, parts, reading, names)
    except UnfitError as error:
        what = "row splits" if kind == "splits" else f"{kind} tensor"
        raise UsageError(f"Cannot make up the {what} in {names}: {error}.") from None


def _filled(kind: str, shape: Shape, parts: Sequence[Part], reading: Reading, names: str) -> list[Array | None]:
    if kind == "splits":
        notes.note(f"{names} holds row splits, so it is made up with one value in each row.")
        sizes = concrete_shape(parts[0].slot._replace(shape=(parts[0].size(0) or 2,), asked=None))
        return [array_for(np.arange(sizes[0]), parts[0].slot, reading)]
    places, total, described = _sparse(shape, parts) if kind == "sparse" else _ragged(shape, parts)
    made: list[Array | None] = []
    for part, place in zip(parts, places, strict=True):
        if part.fill is None:
            made.append(None)
        elif place is None:
            own = merged(part.slot.asked, part.slot.shape) or (None,)
            made.append(array_for(FeedText(part.fill), part.slot._replace(asked=(total, *own[1:])), reading))
        else:
            made.append(array_for(place, part.slot, reading))
    notes.note(f"{names} are one {kind} tensor, made up with {described}.")
    return made


_Layout = tuple[list["Array | None"], int, str]  # each part but the values; how many values; the same in words


def _ragged(shape: Shape, parts: Sequence[Part]) -> _Layout:
    """The values are spread evenly over the rows. An unspecified number of rows or length is 1."""
    values, *splits = parts
    lengths = [*(shape or ()), *[None] * len(parts)][: len(parts)]
    counts = [None if (size := part.size(0)) is None else max(size - 1, 0) for part in splits] + [values.size(0)]
    for level, part in enumerate(splits, 1):
        if counts[level] is None and part.array is not None and part.array.size:
            counts[level] = max(int(part.array.flat[-1]), 0)
    for level in range(len(splits), 0, -1):
        if counts[level - 1] is None and (inner := counts[level]) is not None and (length := lengths[level]):
            counts[level - 1] = inner // length
    rows = [1]  # then how many rows each level has, and last how many values there are
    for known, length in zip(counts, lengths, strict=True):
        rows.append(rows[-1] * (1 if length is None else length) if known is None else known)
    places: list[Array | None] = [None]
    for part, outer, inner, length in zip(splits, rows[1:], rows[2:], lengths[1:], strict=False):
        if part.fill and ((inner and not outer) or length not in (None, inner / outer if outer else length)):
            raise UnfitError(f"{inner:,} values or rows do not divide as {shape_text(shape)} asks. Give another number")
        concrete_shape(part.slot._replace(shape=(outer + 1,), asked=None))  # refuses what is past the limits
        places.append(np.arange(outer + 1) * inner // max(outer, 1))
    return places, rows[-1], f"{count(rows[-1], 'value')} in {count(rows[1], 'row')}"


def _sparse(shape: Shape, parts: Sequence[Part]) -> _Layout:
    """The values take the first places in row order. An unspecified size is as small as they allow."""
    indices, values, sizes = parts
    rank = indices.size(1) or sizes.size(0) or len(shape or ()) or 2
    total = next((size for size in (values.size(0), indices.size(0)) if size is not None), None)
    dims: list[int | None] = list(shape) if shape and len(shape) == rank else [None] * rank
    if sizes.array is not None and sizes.array.shape == (rank,):
        dims = [max(int(size), 0) for size in sizes.array]
    elif indices.array is not None and compatible(indices.array.shape, (None, rank)):
        reach = indices.array.max(0, initial=0) + 1
        dims = [int(needed) if size is None else size for size, needed in zip(dims, reach, strict=True)]
    room = math.prod(size for size in dims if size is not None)
    total = min(room, 1) if total is None else total
    if None in dims and room:
        dims[max(axis for axis, size in enumerate(dims) if size is None)] = max(-(-total // room), 1)
    dense = [1 if size is None else size for size in dims]
    if indices.fill and total > math.prod(dense):
        raise UnfitError(f"{total:,} values do not fit the shape {shape_text(tuple(dense))}. Give fewer")
    concrete_shape(indices.slot._replace(shape=(total, rank), asked=None))  # refuses what is past the limits
    places, rest = np.zeros((total, rank), np.int64), np.arange(total)
    for axis in reversed(range(rank)):
        rest, places[:, axis] = np.divmod(rest, max(dense[axis], 1))
    described = f"{count(total, 'value')} in the shape {shape_text(tuple(dense))}"
    return [places, None, np.array(dense)], total, described
