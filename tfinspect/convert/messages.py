"""The messages between the converters' child process and its parent."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tfinspect.tensors.arrays import Array


class Quantizing(NamedTuple):
    kind: str | None = None  # "float16", "weights" or "int8"
    samples: Sequence[Mapping[str, Array]] = ()  # to calibrate on, by key
    in_float: Mapping[str, Collection[str]] = {}  # the layers to keep in float, each with the names of its ops
    integer_ports: bool = False


class Rejected(NamedTuple):
    """An op that a converter or a runtime does not take. Its name and its type are empty if they are not told."""

    name: str
    type: str
    reason: str = ""
    needs_sizes: bool = False  # it would be gone if the inputs had fixed sizes


class Converted(NamedTuple):
    """Either a file, or why there is none."""

    content: bytes = b""
    rejected: Sequence[Rejected] = ()
