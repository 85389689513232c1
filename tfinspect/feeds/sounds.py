"""Sound files as arrays of samples. They are never resampled, cut or padded."""

import io

import numpy as np
import soundfile

from tfinspect.base import notes
from tfinspect.feeds.convert import quantized
from tfinspect.feeds.slot import Slot, UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import compatible, merged, shape_text


def decoded(data: bytes, source: str, slot: Slot) -> tuple[Array, int]:
    """The whole sound in the input's dtype and with its axis of channels, if it has one; and the axis of time."""
    if not (slot.dtype.kind == "f" or slot.quantization or slot.dtype == "int16"):
        raise UnfitError(f"a sound fits a float, int16 or quantized input, not {slot.dtype}. Save the array as .npy")
    dtype = "int16" if slot.dtype == "int16" and not slot.quantization else "float32"
    try:
        frames, rate = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
    except soundfile.SoundFileError as error:
        cause = str(error).rpartition(": ")[2].rstrip(".")
        raise UnfitError(f"the sound cannot be decoded ({cause}). Save it again as a PCM .wav") from None
    shape, channels = merged(slot.asked, slot.shape) or (), frames.shape[1]
    words = (
        f"{source}: {len(frames):,} samples at {rate} Hz, from {'-32768 to 32767' if dtype == 'int16' else '-1 to 1'}"
    )
    if channels > 1 and len(shape) > 1 and channels in shape[-2:] and (len(shape) > 2 or shape[-1] == channels):
        array, axis = (frames, 0) if shape[-1] == channels else (frames.T, 1)
    else:
        array, axis = frames.mean(1, keepdims=len(shape) > 1 and shape[-1] == 1), 0
        words += f", its {channels} channels mixed to mono" * (channels > 1)
        array, axis = (array[None], 1) if len(shape) == 3 and shape[-1] != 1 == shape[-2] else (array, axis)
    notes.note(f"{words}.")
    if slot.dtype.kind == "f":
        return array, axis
    return quantized(array, slot) if slot.quantization else np.clip((array * 32768).round(), -32768, 32767), axis


def samples(data: bytes, source: str, slot: Slot) -> Array:
    array, axis = decoded(data, source, slot)
    shape = merged(slot.asked, slot.shape)
    if shape and not compatible(array.shape, shape[-array.ndim :]):
        raise UnfitError(
            f"the sound has {array.shape[axis]:,} samples, which do not fit {shape_text(shape)}. Cut or pad it, or run "
            f"over its windows with {notes.spelled().name('data')} and {notes.spelled().name('hop')}"
        )
    return array
