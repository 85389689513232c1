"""Image files as arrays of pixels."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tfinspect.base import notes
from tfinspect.feeds.convert import quantized
from tfinspect.feeds.slot import Reading, Slot, UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import merged, shape_text

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_OWN_RANGES = {"uint8": (0, 255), "int8": (-128, 127)}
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
        remarks.append("rescaled from 16 bits")
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if channels != 4 and image.has_transparency_data:
        colours = np.asarray(image.convert("RGBA"))
        is_blank = (colours[..., :3] == colours[0, 0, :3]).all() and np.ptp(colours[..., 3])
        remarks.append("alpha dropped" + ", which leaves it blank: flatten it onto a background" * bool(is_blank))
    if channels == 1 and Image.getmodebase(image.mode) != "L":
        remarks.append("made grey")
    for mode in ("RGBA" if image.has_transparency_data else "RGB", _MODES[channels]):
        image = image if image.mode == mode else image.convert(mode)
    wanted = (width or image.width, height or image.height)
    if wanted != image.size:
        how = {"stretch": "resized", "crop": "cropped and resized", "pad": "resized and padded"}[reading.resize]
        remarks.append(f"{how} from {image.width}×{image.height} to {wanted[0]}×{wanted[1]}")
    array = _fitted(image, wanted, reading)
    if reading.channels == "bgr" and channels > 1:
        array = array[..., [2, 1, 0, 3][:channels]]
    array, scale = _scaled(array, slot, reading)
    notes.note(f"{source}: " + ", ".join([scale, *remarks]) + ".")
    return {"last": array, "first": array.transpose(2, 0, 1), "none": array[..., 0]}[layout]


def _fitted(image: Image.Image, wanted: tuple[int, int], reading: Reading) -> Array:
    """The pixels in the wanted width and height, from 0 to 255, with an axis of channels. Padding is black."""
    width, height = inner = wanted
    if reading.resize == "crop":  # as Keras does
        kept = (
            min(image.width, image.height * width // height) or 1,
            min(image.height, image.width * height // width) or 1,
        )
        left, top = (image.width - kept[0]) // 2, (image.height - kept[1]) // 2
        image = image.crop((left, top, left + kept[0], top + kept[1]))
    elif reading.resize == "pad":
        inner = (
            min(width, image.width * height // image.height) or 1,
            min(height, image.height * width // image.width) or 1,
        )
    if inner != image.size and reading.resizer == "pillow":
        image = image.resize(inner, Image.Resampling.BILINEAR)
    array = np.asarray(image).reshape(image.height, image.width, -1)
    for axis, length in enumerate(inner[::-1]):
        array = array if array.shape[axis] == length else _interpolated(array, axis, length)
    margins = [
        ((whole - part) // 2, (whole - part + 1) // 2) for whole, part in zip(wanted[::-1], inner[::-1], strict=True)
    ]
    return array if inner == wanted else np.pad(array, [*margins, (0, 0)])


def _interpolated(array: Array, axis: int, length: int) -> Array:
    """As tf.image.resize: between the two nearest pixels, with no smoothing and no rounding."""
    places = (np.arange(length, dtype=np.float32) + 0.5) * np.float32(array.shape[axis] / length) - 0.5
    ends = (np.clip(rounded(places), 0, array.shape[axis] - 1).astype(int) for rounded in (np.floor, np.ceil))
    before, after = (array.take(end, axis).astype(np.float32, copy=False) for end in ends)
    shares = (places - np.floor(places)).reshape([-1 if each == axis else 1 for each in range(3)])
    return np.asarray(before + (after - before) * shares)


def _scaled(array: Array, slot: Slot, reading: Reading) -> tuple[Array, str]:
    """The values that the input takes, and words for them."""
    low, high = reading.pixel_range or (0, 255)
    mean, std, words = reading.pixel_mean, reading.pixel_std, f"pixels from {low:g} to {high:g}"
    is_given = bool(reading.pixel_range or mean or std)
    if not is_given and slot.metadata:
        mean, std = slot.metadata.mean, slot.metadata.std
    if reading.pixel_range:
        array = low + array * ((high - low) / 255)
    for name, numbers in (("mean", mean), ("std", std)):
        if len(numbers) not in (0, 1, array.shape[-1]):
            raise UnfitError(
                f"its {name} has {len(numbers)} values, for {array.shape[-1]} channels. Give 1, or one each"
            )
    if mean or std:
        array = (array - np.array(mean or 0, np.float32)) / np.array(std or 1, np.float32)
        less, over = (",".join(f"{number:g}" for number in each) for each in (mean or [0], std or [1]))
        words += f", less {less} and over {over}" + " as the model's metadata says" * (not is_given)
    elif not is_given and slot.dtype.kind == "f":
        words += (
            f" ({' or '.join(notes.spelled().option('pixel_range', each) for each in ('0,1', '-1,1'))} changes that)"
        )
    if slot.dtype.kind in "fc":
        return array, words
    is_stored = not (mean or std) and (not is_given or (low, high) == _OWN_RANGES.get(slot.dtype))
    if slot.quantization and not is_stored:
        return quantized(array, slot), f"{words}, quantized"
    return array if array.dtype.kind == "u" else array.round(), words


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
