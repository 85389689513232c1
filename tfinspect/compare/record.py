"""What `diff` reports."""

from typing import NamedTuple

from tfinspect.tensors.arrays import Array
from tfinspect.viewable import Records, headlined

KINDS = ("signature", "op", "weight", "value")  # in the order in which they are listed


@headlined
class Change(NamedTuple):
    """One difference, from our model to theirs."""

    kind: str  # one of KINDS
    change: str  # "added", "removed" or "changed"
    name: str
    detail: str
    arrays: tuple[Array, ...] = ()  # for a value: the two results
    layer: str | None = None  # the layer that it lies in
    output: str | None = None  # for a value that the model returns: its key, or else its name
    top_class_agreement: float | None = None  # for class scores that it returns: the share of rows, from 0 to 1


class ChangeList(Records[Change]):
    """What `diff` found."""
