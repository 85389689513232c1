"""An array as a picture: a photograph, or a colour map of a matrix or of each channel."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from tfinspect.base import files, notes
from tfinspect.base.errors import UsageError
from tfinspect.render.axes import Axes, arranged, other_axes_advice
from tfinspect.render.numbers import number
from tfinspect.render.screen import Line, Screen
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.stats import as_real, stats_of

_RISING = np.array([(20, 16, 50), (45, 85, 140), (35, 155, 135), (140, 205, 80), (250, 235, 60)], float)
_SIGNED = np.array([(40, 90, 190), (140, 175, 230), (240, 240, 240), (235, 150, 120), (190, 35, 45)], float)
_NOT_FINITE = (255, 0, 255)
_BACKGROUND = (96, 96, 96)
_SHADES = " ░▒▓█"
_LEAST_TILE = 8  # pixels
_TALLEST = 72  # pixels on a terminal, two to a line


def looks_like_image(array: Array) -> bool:
    return array.ndim >= 3 and min(array.shape[-3:-1]) > 1 and array.shape[-1] in (1, 3, 4)


def picture(
    array: Array, view: str, axes: Axes = (), most_channels: int = 256, aspect: float = 1
) -> tuple[Image.Image, str]:
    """The picture, and a caption that says how to read it. Without `axes`, the last are rows, columns and channels."""
    if array.dtype == object or not array.size:
        raise UsageError("A picture needs numbers, and this tensor has none. Save it as .npy.")
    advice = [] if axes else other_axes_advice(array.shape)
    array, remarks = arranged(array, axes)
    if view == "image" and not axes and array.ndim == 3 and array.shape[2] not in (1, 3, 4) and len(array) in (3, 4):
        array, advice = array.transpose(1, 2, 0), []
    values = as_real(np.atleast_2d(array))
    stats = stats_of(values)
    low, high = stats.min or 0, stats.max or 0
    if view == "image":
        pixels, scale = _photograph(values, low, high)
    else:
        low, high, colours, scale = _colour_scale(values)
        if values.ndim == 3:
            shown = min(values.shape[2], most_channels)
            if (total := values.shape[2]) > 1:
                noun = "tile" if axes else "channel"
                several = f"{noun}s 0 to {shown - 1} of {total}, row by row"
                remarks.append(several if shown > 1 else f"{noun} 0 of {total}")
            pixels = _tiled(_coloured(values[..., :shown], low, high, colours), aspect)
        else:
            pixels = _coloured(values, low, high, colours)
    remarks += ["magenta is NaN or Inf"] if stats.nan or stats.inf else []
    return Image.fromarray(pixels), "; ".join([scale, *remarks, *advice])


def save_picture(array: "Array | None", view: str | None, path: str, axes: Axes = ()) -> None:
    if array is None:
        raise UsageError(f"There is no array to write to {path}. Name an output that has a value.")
    is_image = looks_like_image(array) and not axes
    image, caption = picture(array, view if view in ("image", "heatmap") else "image" if is_image else "heatmap", axes)
    if not is_image and view != "image" and (zoom := 512 // max(image.size)) > 1:
        image = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST)
    with files.write_whole(Path(path)) as file:
        image.save(file, "PNG")
    notes.note(f"Wrote a {image.width}×{image.height} picture to {path}: {caption}.")


def picture_lines(array: Array, view: str, screen: Screen, full: bool, axes: Axes = ()) -> Iterator[Line]:
    room, tallest = screen.width - 2, 2 * screen.picture_rows if screen.picture_rows else _TALLEST
    shown, remarks = arranged(array, axes)
    if screen.picture_rows and view != "image" and shown.ndim == 3 and shown.shape[2] > 1:
        yield from _tile_lines(
            as_real(shown), screen, full, [*remarks, *([] if axes else other_axes_advice(array.shape))]
        )
        return
    side = min(max(shown.shape[:2] if array.ndim >= 3 else (1,)), 24) + 1
    tiles, aspect = max(room // side, 1) * max(tallest // 2 // side, 2), room / tallest * 2
    image, caption = picture(array, view, axes, 1024 if full else tiles, aspect)
    zoom = min(room / image.width, math.inf if full else tallest / image.height)
    if zoom >= 1:
        zoom = min(int(zoom), 8) if screen.picture_rows else max(min(int(zoom), 32 // max(image.size), 4), 1)
        target = (image.width * zoom, image.height * zoom)
    else:  # a long, thin matrix keeps its short side
        target = tuple(max(round(n * zoom), min(n, 8)) for n in image.size)  # type: ignore[assignment]
        caption += f"; shrunk from {image.width}×{image.height}"
    pixels = np.asarray(image.resize(target, Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX))
    for top in range(0, len(pixels), 2):
        yield [("  ", ""), *(_two_pixels(column, screen.colour) for column in pixels[top : top + 2].swapaxes(0, 1))]
    yield from screen.wrapped(caption if screen.colour else f"{caption}; shown by brightness", "dim", "  ")


def _tile_lines(values: Array, screen: Screen, full: bool, remarks: list[str]) -> Iterator[Line]:
    """Channels on one scale, each in a numbered frame. They shrink so that all fit a pane, down to a few pixels."""
    height, width, total = values.shape
    low, high, colours, scale = _colour_scale(values)

    def layout(side: int) -> tuple[int, int, int, int]:
        """The width and height of a tile in pixels, and how many fit across and down."""
        wide, tall = (max(round(n * side / max(height, width)), 2) for n in (width, height))
        return (
            wide,
            tall,
            max((screen.width - 1) // (wide + 1), 1),
            max((screen.picture_rows or 0) // ((tall + 3) // 2), 1),
        )

    longest = max(height, width)
    sides = [
        *range(min(4 * longest, 48) // longest * longest, longest, -longest),
        *range(min(longest, 48), _LEAST_TILE, -1),
    ]
    fitting = (side for side in sides if math.prod(layout(side)[2:]) >= total)
    wide, tall, across, down = layout(next(fitting, min(2 * longest, _LEAST_TILE)))
    shown = min(total, 1024 if full else across * down)
    for first in range(0, shown, across):
        numbers = range(first, min(first + across, shown))
        resampling = Image.Resampling.BOX if wide < width else Image.Resampling.NEAREST
        tiles = [
            np.asarray(Image.fromarray(_coloured(values[..., n], low, high, colours)).resize((wide, tall), resampling))
            for n in numbers
        ]
        yield [("".join(f"┌{n}".ljust(wide + 1, "─") for n in numbers), "dim")]
        for top in range(0, tall, 2):
            rows = (tile[top : top + 2].swapaxes(0, 1) for tile in tiles)
            yield [span for row in rows for span in (("│", "dim"), *(_two_pixels(pair, screen.colour) for pair in row))]
    remarks = [
        *[f"{shown} of {total} channels"] * (shown < total),
        *[f"shrunk from {width}×{height}"] * (wide < width),
        *remarks,
    ]
    remarks += ["magenta is NaN or Inf"] * (not np.isfinite(values).all()) + ["shown by brightness"] * (
        not screen.colour
    )
    yield from screen.wrapped("; ".join([scale, *remarks]), "dim")


def _colour_scale(values: Array) -> tuple[float, float, Array, str]:
    """The numbers at its ends, its colours, and those in words."""
    stats = stats_of(values)
    low, high = stats.min or 0, stats.max or 0
    if low < 0 < high:
        reach = max(-low, high)
        return -reach, reach, _SIGNED, f"blue {number(-reach)} to red {number(reach)}"
    return low, high, _RISING, f"dark {number(low)} to yellow {number(high)}"


def _two_pixels(pair: Array, colour: bool) -> tuple[str, str]:
    if not colour:
        return _SHADES[int(pair.mean() / 256 * len(_SHADES))], ""
    return "▀", " on ".join("#" + bytes(pixel).hex() for pixel in pair)


def _photograph(values: Array, low: float, high: float) -> tuple[Array, str]:
    if values.ndim == 3 and values.shape[2] not in (1, 3, 4):
        raise UsageError(f"The shape {shape_text(values.shape)} is no image of 1, 3 or 4 channels. Use --view heatmap.")
    values = np.broadcast_to(np.atleast_3d(values)[..., :3], (*values.shape[:2], 3))
    usual = [(a, b) for a, b in ((0, 1), (-1, 1), (0, 255)) if a <= low and high <= b and (b == 1 or high > 16)]
    low, high = usual[0] if usual else (low, high)
    pixels = (_unit(values, low, high) * 255).round().astype(np.uint8)
    pixels[~np.isfinite(values).all(axis=2)] = _NOT_FINITE
    return pixels, f"black {number(low)} to white {number(high)}"


def _unit(values: Array, low: float, high: float) -> Array:
    return np.clip(np.nan_to_num((values / 2 - low / 2) / ((high / 2 - low / 2) or 1)), 0, 1)


def _coloured(values: Array, low: float, high: float, colours: Array) -> Array:
    unit, stops = _unit(values, low, high), np.linspace(0, 1, len(colours))
    pixels = np.stack([np.interp(unit, stops, channel) for channel in colours.T], -1).astype(np.uint8)
    pixels[~np.isfinite(values)] = _NOT_FINITE
    return pixels


def _tiled(channels: Array, aspect: float) -> Array:
    height, width, total, _ = channels.shape
    across = min(total, max(1, round(math.sqrt(total * aspect * (height + 1) / (width + 1)))))
    sheet = np.full((math.ceil(total / across) * (height + 1) - 1, across * (width + 1) - 1, 3), _BACKGROUND, np.uint8)
    for channel in range(total):
        top, left = channel // across * (height + 1), channel % across * (width + 1)
        sheet[top : top + height, left : left + width] = channels[:, :, channel]
    return sheet
