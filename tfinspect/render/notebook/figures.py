"""The pictures in a view: a tensor's, and a graph's. What would take long to draw is not drawn."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress

from PIL import Image

from tfinspect.base.errors import RunError
from tfinspect.layers.sketch import Arrow, Sketch
from tfinspect.render.axes import Axes, arranged
from tfinspect.render.grid import BUDGET
from tfinspect.render.notebook import markup
from tfinspect.render.notebook.headlines import headline
from tfinspect.render.pictures import looks_like_image, picture
from tfinspect.render.report import Listing
from tfinspect.render.reports.drawing import Drawing, edge_label
from tfinspect.render.screen import SHAPE, Column
from tfinspect.tensors.arrays import Array

_MOST_ELEMENTS = 4_000_000  # that are turned into colours
_MOST_CHANNELS = 64
_MOST_PIXELS = 40_000  # that are sent: a PNG of noise is then 120 kB
_WIDEST, _TALLEST = 640, 280  # on the page
_SMALLEST_PHOTOGRAPH = 16  # pixels a side

_MOST_BOXES, _MOST_ARROWS = 300, 600
_LARGEST_SVG = 600_000  # characters
_PATIENCE = 10  # seconds, for Graphviz
_DRAW_LESS = "Draw less, with a name or a smaller depth=."

_ARROW_COLUMNS: list[Column[Arrow]] = [
    Column("from", lambda arrow: arrow.source.name, kind="name"),
    Column("to", lambda arrow: arrow.target.name, kind="name"),
    Column("shape", edge_label, SHAPE),
]


def tensor_figure(array: Array) -> str:
    """A picture of a matrix or more, if it has too many values to be shown as numbers."""
    if array.dtype == object or array.size <= BUDGET or sum(side > 1 for side in array.shape) < 2:
        return ""
    is_photograph = looks_like_image(array) and array.shape[-1] == 3 and min(array.shape[-3:-1]) >= _SMALLEST_PHOTOGRAPH
    axes = () if is_photograph else _axes(array.shape)
    if arranged(array, axes)[0].size > _MOST_ELEMENTS:
        return markup.paragraph("It is too large for a picture. Fetch a slice of it for one.")
    image, caption = picture(array, "image" if is_photograph else "heatmap", axes, _MOST_CHANNELS, aspect=2)
    shrink = min(math.sqrt(_MOST_PIXELS / (image.width * image.height)), _WIDEST / max(image.size))
    if shrink < 1:  # a long, thin matrix keeps its short side
        caption += f"; shrunk from {image.width}×{image.height}"
        width, height = (max(int(side * shrink), min(side, 8)) for side in image.size)
        image = image.resize((width, height), Image.Resampling.BOX)
    zoom = max(min(_WIDEST // image.width, _TALLEST // image.height, 16), 1)
    image.save(png := io.BytesIO(), "PNG")
    return markup.image(png.getvalue(), image.width * zoom, image.height * zoom, caption) + markup.paragraph(caption)


def picture_figure(path: str) -> str:
    """A small copy of a picture file. Empty if it is none."""
    from PIL import Image, ImageOps

    with suppress(OSError, ValueError), Image.open(path) as picture:
        small = ImageOps.contain(ImageOps.exif_transpose(picture).convert("RGB"), (96, 96))
        small.save(png := io.BytesIO(), "PNG")
        return markup.image(png.getvalue(), small.width, small.height, path)
    return ""


def _axes(shape: tuple[int, ...]) -> Axes:
    """A view takes no options, so it guesses what suits a shape. The caption names the axes that it took."""
    if len(shape) < 3 or shape[-1] == 1:
        return ()
    is_sequence_or_attention = len(shape) == 3 or shape[-3] != shape[-2] == shape[-1]
    return (-2, -1) if is_sequence_or_attention else (-3, -2, -1)


def sketch_figure(sketch: Sketch) -> Iterator[str]:
    """Graphviz's drawing, or else why there is none, and the arrows as a table."""
    obstacle = f"It is too large to draw here. {_DRAW_LESS}"
    if len(sketch.boxes) <= _MOST_BOXES and len(sketch.arrows) <= _MOST_ARROWS:
        try:
            if len(svg := Drawing(sketch).picture("svg", _PATIENCE).decode()) <= _LARGEST_SVG:
                yield markup.drawing(svg)
                return
        except RunError as error:
            obstacle = str(error)
    yield markup.paragraph(headline(sketch), "bold")
    yield markup.paragraph(obstacle, "yellow")
    yield markup.table(Listing(sketch.arrows, _ARROW_COLUMNS, lambda arrow: arrow))
