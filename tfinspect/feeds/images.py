"""Image files as arrays of pixels."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tfinspect.base import notes
from tfinspect.feeds.slot import Reading, Slot, UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import merged, shape_text

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF", "PPM")


def pixels(data: bytes, source: str, slot: Slot, reading: Reading) -> Array:
    """One sample, upright, with the channels, the size and the layout that the input takes."""
    shape = merged(slot.asked, slot.shape)
    height, width, channels, layout = _layout(shape)
    image = _open(data)
    remarks = []
    if image.mode == "F" or (image.mode == "I" and (np.asarray(image) >> 16).any()):
        raise UnfitError("its pixels have 32 bits, so their range is not known. Save the array as .npy")
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if channels != 4 and image.has_transparency_data:
        remarks.append("alpha dropped")
    if channels == 1 and Image.getmodebase(image.mode) != "L":
        remarks.append("made grey")
    image = image.convert("RGBA" if image.has_transparency_data else "RGB").convert(_MODES[channels])
    wanted = (width or image.width, height or image.height)
    if wanted != image.size:
        remarks.append(f"resized from {image.width}×{image.height} to {wanted[0]}×{wanted[1]}")
        image = image.resize(wanted, Image.Resampling.BILINEAR)
    array: Array = np.asarray(image).reshape(image.height, image.width, channels)
    low, high = reading.pixel_range or (0, 255)
    if reading.pixel_range:
        array = low + array * ((high - low) / 255)
        array = array if slot.dtype.kind in "fc" else array.round()
    options = " or ".join(notes.spelled().option("pixel_range", each) for each in ("0,1", "-1,1"))
    other = "" if reading.pixel_range or slot.dtype.kind != "f" else f" ({options} changes that)"
    notes.note(f"{source}: " + ", ".join([f"pixels from {low:g} to {high:g}{other}", *remarks]) + ".")
    return {"last": array, "first": array.transpose(2, 0, 1), "none": array[..., 0]}[layout]


def _layout(shape: tuple[int | None, ...] | None) -> tuple[int | None, int | None, int, str]:
    """The height, the width, the number of channels, and where the channel axis is."""
    if shape is None:
        return None, None, 3, "last"
    if len(shape) in (3, 4):
        a, b, c = shape[-3:]
        if c in _MODES:
            return a, b, c, "last"
        if a in _MODES and (len(shape) == 4 or a > 1):
            return b, c, a, "first"
        if c is None:
            return a, b, 3, "last"
    if len(shape) == 3 or (len(shape) == 2 and (shape[0] or 0) > 1):
        return shape[-2], shape[-1], 1, "none"
    if len(shape) in (1, 2) and shape[-1] and (side := round(shape[-1] ** 0.5)) ** 2 == shape[-1]:
        return side, side, 1, "none"  # a flattened square, as digit classifiers take
    raise UnfitError(f"a picture does not fit the shape {shape_text(shape)}. Prepare the array and save it as .npy")


def _open(data: bytes) -> Image.Image:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            image.load()
            return ImageOps.exif_transpose(image)
    except UnidentifiedImageError:
        raise UnfitError("it is not a PNG, JPEG, GIF, BMP, WebP or TIFF picture. Convert it to one") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnfitError(f"the picture cannot be decoded ({error}). Save it again") from None
