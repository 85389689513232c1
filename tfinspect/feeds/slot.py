"""The types that the modules of `feeds` share: the input to be fed, the reading options, and the error."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfinspect.base.errors import UsageError
from tfinspect.graph.features import Feature
from tfinspect.graph.ports import Metadata
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.quantization import Quantization
from tfinspect.tensors.shapes import Shape


class UnfitError(UsageError):
    """A value does not fit its input. The message says why, and the caller adds which input."""


class FeedText(NamedTuple):
    """A feed as typed on the command line, such as `[1,2]`, `zeros` or `@x.npy`, as opposed to a Python value."""

    text: str


class FeedFile(NamedTuple):
    """The content of a file that has no path, such as a picture in a TFRecord."""

    name: str
    data: bytes


class Slot(NamedTuple):
    """The input that a value is for."""

    name: str
    dtype: DType
    shape: Shape  # what the model accepts
    asked: Shape = None  # the shape that the user set for it, if any
    features: Callable[[], list[Feature]] = list  # finds what the model parses from it as a tf.Example
    quantization: Quantization | None = None  # set if its integers stand for real numbers
    metadata: Metadata | None = None


class Reading(NamedTuple):
    """The options that decide how values are read and generated."""

    seed: int = 0
    pixel_range: tuple[float, float] | None = None  # the values of black and of white; None for 0 and 255
    decimal: str | None = None  # a table's decimal mark; None to tell it from the cells
    pixel_mean: Sequence[float] = ()
    pixel_std: Sequence[float] = ()
    channels: str = "rgb"
    resize: str = "stretch"
    resizer: str = "pillow"
