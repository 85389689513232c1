"""What a value is for, and how it was given."""

from collections.abc import Callable
from typing import NamedTuple

from tfinspect.errors import UsageError
from tfinspect.signatures.features import Feature
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape


class UnfitError(UsageError):
    """A value does not fit its input. The message says why, and the caller adds which input."""


class FeedText(NamedTuple):
    """A VALUE as typed on the command line, as opposed to a Python value."""

    text: str


class Slot(NamedTuple):
    """The input that a value is for."""

    name: str
    dtype: DType
    shape: Shape  # what the model accepts
    asked: Shape = None  # what the user gave with --shape
    features: Callable[[], list[Feature]] = list


class Reading(NamedTuple):
    """The options that decide how values are read and generated."""

    seed: int = 0
    pixel_range: tuple[float, float] | None = None
    decimal: str | None = None
