"""What a model's restore ops read: which checkpoint keys, and from which path."""

from typing import NamedTuple

from tfinspect.graph.calls import constant_strings, origin
from tfinspect.graph.traits import RESTORES
from tfinspect.model import Output


class Saved(NamedTuple):
    """Where a checkpoint keeps a variable."""

    key: str
    part: str = ""  # for a partition: the whole shape and the slice, as a restore op takes them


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
