"""Narrowing a subgraph in a copy of the file. LiteRT runs all of a subgraph, so this is how a run is pruned."""

import os
import struct
from collections.abc import Sequence
from typing import IO

from tfinspect.engine.litert.messages import Cut


def narrow(copy: IO[bytes], original: IO[bytes], cut: Cut) -> None:
    """Leave the subgraph only the cut's operators and inputs. Every tensor that they write becomes an output."""
    inputs, outputs, operators = cut.places
    if operators:
        offsets = []
        for place, step in enumerate(cut.steps):  # an offset counts from its own place
            original.seek(operators + 4 * step.number)
            offsets.append(struct.unpack("<I", original.read(4))[0] + 4 * (step.number - place))
        copy.seek(operators - 4)
        copy.write(_vector(offsets))
    for field, indices in ((inputs, cut.inputs), (outputs, [index for step in cut.steps for index in step.outputs])):
        if field:
            end = copy.seek(0, os.SEEK_END)
            copy.write(bytes(-end % 4) + _vector(indices))
            copy.seek(field)
            copy.write(struct.pack("<I", end + -end % 4 - field))
    copy.flush()


def _vector(items: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(items) + 1}I", len(items), *items)
