"""Feeding one input directly, without a model."""

from pathlib import Path

from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import FeedText, Reading, Slot
from tfinspect.tensors import dtypes

TABLE = [[1, 2.5, 3], [-4, 5000, 0.25]]


def fed(text, dtype="float64", shape=None, asked=None, **reading):
    return array_for(FeedText(text), Slot("x", dtypes.named(dtype), shape, asked), Reading(**reading)).tolist()


def from_file(name, content, *slot, **reading):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return fed(f"@{name}", *slot, **reading)
