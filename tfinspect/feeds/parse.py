"""From any form of a feed to an array that fits its input."""

from __future__ import annotations

import math

import numpy as np

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, count
from tfinspect.feeds import examples, generate, literals
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import FeedFile, FeedText, Reading, Slot, UnfitError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import compatible, merged, shape_text


def array_for(given: object, slot: Slot, reading: Reading) -> Array:
    """`given` as an array of the input's dtype and shape. Raises a UsageError that names the input.

    A `FeedText` is read as on the command line: a literal, `zeros`, `ones`, `random[:LOW..HIGH]` or `@FILE`. So is a
    `str`, unless the input takes strings. Anything else is the value itself.
    """
    if isinstance(given, str) and slot.dtype.kind != "S":
        given = FeedText(given)
    source = f" from {brief(given.text[1:], 200)}" if isinstance(given, FeedText) and given.text.startswith("@") else ""
    try:
        if not compatible(slot.asked, slot.shape):
            asked = f"{notes.spelled().name('shapes')} {shape_text(slot.asked)}"
            raise UnfitError(f"{asked} does not fit its shape. Change the sizes that differ")
        if isinstance(given, FeedText) and generate.is_generated(given.text, slot.dtype):
            return generate.generate(given.text, slot, reading.seed)
        value, is_flat = _content(given.text, slot, reading) if isinstance(given, FeedText) else (given, False)
        if isinstance(given, FeedFile):
            from tfinspect.feeds.from_file import content_of

            value, is_flat = content_of(given.data, given.name, None, slot, reading)
        if slot.dtype.kind == "S" and examples.is_records(value):
            value = examples.serialized(value, slot.features())
        return _in_input_shape(convert(value, slot.dtype), slot, is_flat)
    except UnfitError as error:
        what, why = f"{slot.name} ({slot.dtype} {shape_text(slot.shape)})", str(error)
        raise UsageError(f"Cannot feed {what}{source}: {why.rstrip('.')}{'' if why[-1] in '?,' else '.'}") from None


def _content(text: str, slot: Slot, reading: Reading) -> tuple[object, bool]:
    """The value that a text stands for, and whether its rows may be regrouped to fit the input."""
    if text.startswith("@"):
        from tfinspect.feeds import from_file

        return from_file.read(text[1:], slot, reading)
    if slot.dtype.kind != "S" or text.lstrip().startswith(("[", "{")):
        return literals.parse(text), False
    try:
        quoted = literals.parse(text) if text.lstrip().startswith(('"', "'", 'b"', "b'")) else None
    except UnfitError:
        quoted = None
    return quoted if isinstance(quoted, str | bytes) else text, False


def _in_input_shape(array: Array, slot: Slot, is_flat: bool) -> Array:
    """The array in the input's shape: as it is, repeated, given a batch dimension, or reshaped."""
    wanted = merged(slot.asked, slot.shape)
    if wanted is None or compatible(array.shape, wanted):
        return array
    if slot.asked is not None and not array.ndim:
        return np.full(generate.concrete_shape(slot), array, array.dtype)
    if wanted and wanted[0] in (None, 1) and compatible(array.shape, wanted[1:]):
        notes.note(f"{slot.name} is one sample, so it gains a batch dimension: {shape_text((1, *array.shape))}.")
        return array[np.newaxis]
    if slot.dtype.kind == "S" and array.ndim < min(len(wanted), 2) and all(size == 1 for size in wanted[1:]):
        column = array.reshape(array.size, *[1] * (len(wanted) - 1))
        if compatible(column.shape, wanted):
            notes.note(f"{slot.name} takes one string a row, so the value gets the shape {shape_text(column.shape)}.")
            return column
    is_line = array.ndim == 1 or (is_flat and array.ndim == 2 and 1 in array.shape)
    if slot.asked is not None and (is_line or is_flat):
        known = math.prod(d for d in wanted if d is not None)
        free = wanted.count(None)
        if array.size == known or (free == 1 and known and array.size % known == 0):
            return array.reshape([array.size // known if d is None else d for d in wanted])
        given = count(array.size, "value")
        raise UnfitError(f"it has {given}, but {shape_text(wanted)} takes {known}. Make them agree")
    if is_flat and array.ndim == 2 and (regrouped := _regrouped(array, wanted, is_line)) is not None:
        if len(wanted) > 1:
            notes.note(f"{slot.name}: regrouped {shape_text(array.shape)} as {shape_text(regrouped.shape)}.")
        return regrouped
    advice = "Give a value of that shape"
    if array.ndim <= 1 < len(wanted) + 1 - array.ndim:
        sizes = ",".join(str(1 if d is None else d) for d in wanted)
        verb = "reshape" if array.ndim else "repeat"
        advice += f", or add {notes.spelled().shape(slot.name, sizes)} to {verb} this one"
    raise UnfitError(f"the value has the shape {shape_text(array.shape)}, not {shape_text(wanted)}. {advice}")


def _regrouped(table: Array, wanted: tuple[int | None, ...], is_line: bool) -> Array | None:
    """A table as a vector or a scalar, as one sample, or as one flattened sample a row."""
    sample = [d for d in wanted[1:] if d is not None]
    shapes = [[table.size], []] if is_line else []
    if len(sample) == len(wanted) - 1:
        shapes += [[len(table), *sample]] if len(wanted) > 2 else []
        same_but_ones = [d for d in sample if d != 1] == [d for d in table.shape if d != 1]
        is_square = len(sample) == 1 and table.shape[0] == table.shape[1] > 4  # a picture for a flat input
        shapes += [[1, *sample]] if same_but_ones or is_square else []
    fitting = (shape for shape in shapes if math.prod(shape) == table.size and compatible(tuple(shape), wanted))
    return None if (shape := next(fitting, None)) is None else table.reshape(shape)
