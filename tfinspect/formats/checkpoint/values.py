"""Putting a saved value together from its pieces. A plain variable has one piece, and a partitioned one several."""

from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from tfinspect.formats.checkpoint import slices
from tfinspect.formats.checkpoint.index import CheckpointError, DamagedValueError, Entry
from tfinspect.formats.checkpoint.slices import Region
from tfinspect.notes import spelled
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import shape_text
from tfinspect.text import brief, printable

BAD_SIZE = "has a size that does not fit its dtype and shape"
BAD_PARTS = "has parts that are missing or do not fit together"


class Piece(NamedTuple):
    region: Region
    read_into: Callable[[Array], None]  # fills a contiguous array that has the region's shape
    stream: Callable[[], Iterator[Array]] | None = None  # gives it in flat parts, and then checks its checksum


class PieceSource(Protocol):
    """The files of one checkpoint format."""

    path: Path  # the one to blame when the pieces do not fit together

    def pieces(self, key: str, dtype: DType, shape: tuple[int, ...], wanted: Region) -> list[Piece]:
        """The pieces that overlap `wanted`. None of them claims more elements than its file can hold."""


def stream_value(source: PieceSource, key: str, entry: Entry, part: str) -> Iterator[Array]:
    """The same values as `read_value`, in bounded parts where the format allows."""
    dtype, wanted = entry.dtype, slices.parse_part(part, entry.shape)
    pieces = source.pieces(key, dtype.base, entry.shape, wanted) if dtype and dtype.size and wanted else []
    if len(pieces) == 1 and pieces[0].region == wanted and pieces[0].stream:
        yield from pieces[0].stream()
    else:
        yield read_value(source, key, entry, part)


def read_value(source: PieceSource, key: str, entry: Entry, part: str) -> Array:
    """Nothing is allocated until the pieces are known to cover the result exactly."""
    dtype, wanted = entry.dtype, slices.parse_part(part, entry.shape)
    if dtype is None or dtype.is_handle:
        raise CheckpointError(
            f"The checkpoint's entry {printable(key)} is of type {dtype or 'unknown'}, which holds no array. "
            "Only the ops that saved it can read it."
        )
    if wanted is None:
        raise CheckpointError(
            f"The checkpoint holds {printable(key)} as {shape_text(entry.shape)}, which has no part '{brief(part)}'. "
            f"Give the checkpoint that belongs to this graph with {spelled().option('checkpoint', 'PREFIX')}."
        )
    pieces = source.pieces(key, dtype.base, entry.shape, wanted)
    shared = [slices.overlap(piece.region, wanted) for piece in pieces]
    has_overlap = any(slices.size_of(slices.overlap(a, b)) for a, b in combinations(shared, 2))
    if has_overlap or sum(map(slices.size_of, shared)) != slices.size_of(wanted):
        raise DamagedValueError(source.path, BAD_PARTS)
    try:
        result = np.empty(slices.shape_of(wanted), dtype.numpy)
    except ValueError:  # more dimensions than NumPy has, or an absurd one beside a zero
        raise DamagedValueError(source.path, BAD_SIZE) from None
    for piece, region in zip(pieces, shared, strict=True):
        target = result[slices.within(region, wanted)] if result.ndim else result
        if region == piece.region and target.flags.c_contiguous:
            piece.read_into(target)
        else:
            buffer = np.empty(slices.shape_of(piece.region), dtype.numpy)
            piece.read_into(buffer)
            target[...] = buffer[slices.within(region, piece.region)]
    return result
