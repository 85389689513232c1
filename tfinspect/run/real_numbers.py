"""The option `real`: quantized feeds and results as the real numbers that they stand for."""

from collections.abc import Callable

import numpy as np

from tfinspect.backends.base import Readout
from tfinspect.backends.options import FeedOptions
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.feeds.convert import quantized
from tfinspect.feeds.slot import Slot
from tfinspect.model import Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.quantization import Quantization


def in_effect(output: Output, options: FeedOptions) -> Quantization | None:
    """The quantization that a run applies to an output's feed, and undoes in its result."""
    return quantization_of(output) if options["real"] else None


def quantization_of(output: Output) -> Quantization | None:
    return output.quantization if output.dtype and output.dtype.kind in "iu" else None


def as_asked(output: Output, readout: Readout[Array], options: FeedOptions) -> Readout[Array]:
    """An output's values as real numbers, if they are quantized and the options ask for that."""
    if (quantization := in_effect(output, options)) is None:
        return readout
    last = None if readout.last is None else quantization.to_real(readout.last)
    return Readout(list(map(quantization.to_real, readout.kept)), readout.gated, last)


def stored_feed(output: Output, slot: Slot, options: FeedOptions, read: Callable[[Slot], Array]) -> Array:
    """What `read` gives for an input, in the form in which the model stores it."""
    if in_effect(output, options) is None:
        try:
            return read(slot)
        except UsageError as error:
            if output.quantization and f"fit {slot.dtype}" in str(error):
                raise UsageError(f"{error} It is quantized: {spelled().option('real')} takes real numbers.") from None
            raise
    real, name = read(slot._replace(dtype=dtypes.FLOAT32)), slot.name
    if np.isnan(real).any():
        raise UsageError(f"Cannot feed {name}: it is quantized, and no {slot.dtype} stands for NaN. Give numbers.")
    return quantized(real, slot)
