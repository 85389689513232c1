"""Which axes of an array become the rows, the columns and the tiles of a picture."""

import re

from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text

Axes = tuple[int, ...]  # rows, columns and perhaps tiles; empty for the layout of an image


def parse_axes(text: str) -> Axes:
    if not re.fullmatch(r"-?\d{1,3}(,-?\d{1,3}){1,2}", text.replace(" ", "")):
        raise UsageError(
            f"{spelled().name('axes')} takes the axis of the rows, that of the columns, and perhaps that of the tiles, "
            f"not '{brief(text)}'. For [batch,heads,q,k], write {spelled().option('axes', '2,3')}."
        )
    return tuple(map(int, text.replace(" ", "").split(",")))


def axes_fit(axes: Axes, rank: int) -> bool:
    """Whether an array of this rank has the axes, and none is named twice."""
    return all(-rank <= axis < rank for axis in axes) and len({axis % rank for axis in axes}) == len(axes)


def check_axes(axes: Axes, name: str, shape: tuple[int, ...]) -> None:
    """Refuse axes that an array lacks, or one that is named twice."""
    rank = len(shape)
    if axes_fit(axes, rank):
        return
    advice = f"Name different axes from 0 to {rank - 1}" if rank >= len(axes) else "Leave the option out"
    given = spelled().option("axes", ",".join(map(str, axes)))
    raise UsageError(f"{given} does not fit {name}, which has the shape {shape_text(shape)}. {advice}.")


def arranged(array: Array, axes: Axes) -> tuple[Array, list[str]]:
    """The array as rows, columns and perhaps tiles, with remarks on how. Other axes are cut to their first entry.

    If two axes are chosen, the tiles are the last of the others that has several entries.
    """
    if not axes:
        remarks = []
        while array.ndim > 3 or (array.ndim == 3 and len(array) == 1):
            remarks += [f"the first of {len(array):,}"] if len(array) > 1 else []
            array = array[0]
        return array, remarks
    chosen = picture_axes(array.shape, axes)
    others = [axis for axis in range(array.ndim) if axis not in chosen]
    roles = ("down", "across", "in depth")
    remarks = [", ".join(f"axis {axis} {role}" for axis, role in zip(chosen, roles, strict=False))]
    remarks += [f"the first of {array.shape[axis]:,} on axis {axis}" for axis in others if array.shape[axis] > 1]
    return array.transpose([*others, *chosen])[(0,) * len(others)], remarks


def picture_axes(shape: tuple[int, ...], axes: Axes) -> list[int]:
    """The axes that `arranged` keeps, in its order."""
    rank = len(shape)
    if not axes:
        return list(range(rank))[-3 if rank >= 3 and shape[-3] != 1 else -2 :]
    chosen = [axis % rank for axis in axes]
    return (chosen + [axis for axis, size in enumerate(shape) if axis not in chosen and size > 1][-1:])[:3]


def other_axes_advice(shape: tuple[int, ...]) -> list[str]:
    """A remark for a shape that ends in a square, as attention weights do, and so may not be an image."""
    rank = len(shape)
    if rank < 3 or shape[-1] != shape[-2] or shape[-1] == 1 or (rank == 3 and shape[0] == 1):
        return []
    option = spelled().command("eval", spelled().option("axes", f"{rank - 2},{rank - 1}"))
    return [f"taken as height, width and channels: {option} draws the last two axes instead"]
