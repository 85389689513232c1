"""The records that `Model`'s methods return, apart from those that a lower layer already defines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tfinspect.base.viewable import Records, headlined
from tfinspect.graph.ports import Ports
from tfinspect.model import Operation, Output
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape

if TYPE_CHECKING:
    from tfinspect.backends.findings import Finding


@headlined
class Info(NamedTuple):
    """What a model file is."""

    kind: str
    path: str
    encoding: str
    bytes: int
    tensorflow_version: str | None
    producer: int  # the graph's version number
    tags: list[str]
    tag_sets: list[list[str]]  # of every MetaGraph in the file
    signatures: list[str]
    signature: str | None
    ops: int  # as stored, in the graph and its functions
    functions: int
    parameters: int | None
    checkpoint: str | None
    assets: list[str]
    ports: Ports
    problems: list[Finding]  # those that the file itself reveals
    platforms: Sequence[str] = ()  # that its StableHLO modules were exported for
    title: str = ""  # the kind, as it is displayed
    producer_title: str = ""  # what `producer` is
    facts: Mapping[str, object] = {}  # those of one format, such as TFLite's `min_runtime_version` and `packed_files`


class TypeCount(NamedTuple):
    type: str
    count: int  # type: ignore[assignment]
    registered: bool


class Function(NamedTuple):
    """One function of the model's library."""

    name: str
    arguments: dict[str, DType | None]
    results: list[DType | None]
    ops: int
    callers: list[str]  # one inside another function is named FUNCTION/OP


class OutputShape(NamedTuple):
    name: str
    dtype: DType | None
    shape: Shape


class LayerRow(NamedTuple):
    """One row of a summary."""

    name: str
    kind: str
    outputs: list[OutputShape]
    parameters: int
    macs: int | None  # multiply-accumulates, with an unknown batch as 1; None if a shape or a trip count is unknown
    microseconds: float | None = None
    fused: Sequence[str] = ()  # the other layers that a converter has put into its ops
    live_bytes: int | None = None  # if asked for and known: the most that activations take at once, with a batch of 1


class Summary(Records[LayerRow]):
    """A model's layers in dependency order, and their totals."""

    @property
    def parameters(self) -> int:
        return sum(row.parameters for row in self)

    @property
    def macs(self) -> int | None:
        return None if any(row.macs is None for row in self) else sum(row.macs or 0 for row in self)

    @property
    def microseconds(self) -> float | None:
        """None unless the layers were timed."""
        return sum(row.microseconds or 0 for row in self) if self and self[0].microseconds is not None else None


class ScopeSize(NamedTuple):
    """One row of the tree of scopes. The counts include the scopes under it."""

    scope: str
    depth: int
    ops: int
    parameters: int


class Neighbour(NamedTuple):
    """An op that a walk reached, and the edge that led to it."""

    op: Operation
    index: int | None  # type: ignore[assignment]  # the reader's input index; None for a control edge or a start
    output: Output | None  # what is read along the edge
    depth: int  # in steps from the start
    repeated: bool = False  # its own neighbours are listed under an earlier record


class Controls(NamedTuple):
    inputs: tuple[Operation, ...]
    outputs: tuple[Operation, ...]


class Feed(NamedTuple):
    """A value that has been read for an input. `Model.feed` keeps it, and any run takes it among its feeds."""

    output: Output
    name: str  # the shortest unambiguous name of the input
    array: Array
    dtype: DType
    source: str  # as it was typed or given
    options: Mapping[str, object] = {}  # those of `FeedOptions` that were given with it
