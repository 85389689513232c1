"""How the selection's value is looked at: the view, and which channel and which iteration of a loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfinspect.render.axes import Axes, axes_fit, picture_axes
from tfinspect.tensors.arrays import Array

if TYPE_CHECKING:  # these need NumPy, for which the first screen does not wait
    from tfinspect.run.evaluation import Value

GRID = "grid"
_FEW = 32  # values, which read better as numbers than as colours


@dataclass(frozen=True)
class Viewpoint:
    view: str | None = None  # None leaves the choice to `view_of`
    axes: Axes = ()
    full: bool = False
    labels: Sequence[str] = ()
    labels_file: str | None = None
    top: int = 5
    channel: int | None = None  # None is all of them
    iteration: int | None = None  # None is the last
    output: int = 0

    def array_of(self, value: Value) -> Array | None:
        return value.iterations[self.iteration] if value.iterations and self.iteration is not None else value.array

    def view_of(self, array: Array) -> str:
        if array.dtype == object or not array.size:
            return GRID
        if self.view is None and self.labels and array.shape[-1:] == (len(self.labels),):
            return "topk"
        if self.view is None and self.is_photograph(array):
            return "image"
        is_line = sum(size > 1 for size in array.shape) < 2
        return self.view or (GRID if is_line or array.size <= _FEW else "heatmap")

    def is_photograph(self, array: Array) -> bool:
        return not self.axes and array.ndim in (3, 4) and array.shape[-1] == 3 and min(array.shape[-3:-1]) > 8

    def axes_of(self, array: Array) -> Axes:
        """The chosen axes, for the arrays that have them."""
        return self.axes if axes_fit(self.axes, array.ndim) else ()

    def channels_of(self, array: Array) -> int:
        """0 if the array is a single picture."""
        kept = picture_axes(array.shape, self.axes_of(array))
        return array.shape[kept[2]] if len(kept) == 3 and array.size else 0

    def cut_of(self, array: Array) -> tuple[tuple[int | slice, ...], Axes]:
        """The index of the chosen channel in an array, and the axes that lay out what it leaves."""
        axes = self.axes_of(array)
        if self.channel is None or self.channel >= self.channels_of(array):
            return (), axes
        rows, columns, tiles = picture_axes(array.shape, axes)
        chosen: dict[int, int | slice] = {rows: slice(None), columns: slice(None), tiles: self.channel}
        return tuple(chosen.get(axis, 0) for axis in range(array.ndim)), (1, 0) if rows > columns else ()


def index_text(index: Sequence[int | slice]) -> str:
    return f"[{','.join(':' if isinstance(each, slice) else str(each) for each in index)}]" if index else ""


def stepped(place: int | None, by: int, total: int) -> int | None:
    """The next place in the cycle of None, 0, 1 and so on."""
    at = ((0 if place is None else place + 1) + by) % (total + 1)
    return at - 1 if at else None
