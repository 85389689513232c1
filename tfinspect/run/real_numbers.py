"""The option `real`: quantized feeds and results as the real numbers that they stand for."""

from collections.abc import Callable

from tfinspect import notes
from tfinspect.errors import UsageError
from tfinspect.feeds.slot import Slot
from tfinspect.model import Output
from tfinspect.notes import spelled
from tfinspect.run.options import FeedOptions
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.quantization import Quantization
from tfinspect.text import printable


def in_effect(output: Output, options: FeedOptions) -> Quantization | None:
    """The quantization that a run applies to an output's feed, and undoes in its result."""
    return output.quantization if options["real"] and output.dtype and output.dtype.kind in "iu" else None


def stored_feed(output: Output, slot: Slot, options: FeedOptions, read: Callable[[Slot], Array]) -> Array:
    """What `read` gives for an input, in the form in which the model stores it."""
    if (quantization := in_effect(output, options)) is None:
        try:
            return read(slot)
        except UsageError as error:
            if output.quantization and f"fit {slot.dtype}" in str(error):
                raise UsageError(f"{error} It is quantized: {spelled().option('real')} takes real numbers.") from None
            raise
    import numpy as np

    real, name = read(slot._replace(dtype=dtypes.FLOAT32)), printable(slot.name)
    if np.isnan(real).any():
        raise UsageError(f"Cannot feed {name}: it is quantized, and no {slot.dtype} stands for NaN. Give numbers.")
    if clipped := int(quantization.clips(real, slot.dtype).sum()):
        ends = [quantization.to_stored(np.full_like(real, end), slot.dtype) for end in (-1e30, 1e30)]
        low, high = quantization.to_real(ends[0]).min(), quantization.to_real(ends[1]).max()
        notes.note(f"{name} holds {low:.4g} to {high:.4g}, so {clipped:,} of its {real.size:,} values were clipped.")
    return quantization.to_stored(real, slot.dtype)
