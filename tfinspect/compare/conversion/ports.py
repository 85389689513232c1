"""Pairing the inputs and outputs of a model with those of its conversion, and handing feeds across."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tfinspect import notes
from tfinspect.compare.conversion.converted import Converted
from tfinspect.compare.interface import label
from tfinspect.errors import UsageError
from tfinspect.notes import spelled
from tfinspect.signatures.ports import Port
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import base_or_float
from tfinspect.tensors.shapes import Shape, compatible, shape_text
from tfinspect.text import printable, some


def paired(ours: Sequence[Port], theirs: Sequence[Port], channels_first: bool) -> list[tuple[Port, Port]]:
    """By key, then by name, then in order among those whose shapes fit."""

    def fits(a: Port, b: Port) -> bool:
        return compatible(a.shape, b.shape) or (channels_first and compatible(a.shape, channels_last(b.shape)))

    tests: list[Callable[[Port, Port], bool]] = [
        lambda a, b: a.key is not None and a.key == b.key,
        lambda a, b: label(a) == label(b),
        lambda a, b: not (a.key and b.key) and not _names(a).isdisjoint(_names(b)),
        fits,
        lambda a, b: len(ours) == len(theirs) == len(found) + 1,
    ]
    found: dict[int, int] = {}
    for test in tests:
        guessed: list[str] = []
        for at, a in enumerate(ours):
            free = [place for place, b in enumerate(theirs) if place not in found.values() and test(a, b)]
            if at not in found and free:
                found[at] = free[0]
                guessed += [f"{label(a)} with {label(theirs[free[0]])}"] * (len(free) > 1 or bool(guessed))
        if guessed and test is fits:
            notes.note(f"Paired by their order, as their names differ and their shapes do not: {some(guessed)}.")
    return [(ours[at], theirs[found[at]]) for at in sorted(found)]


def _names(port: Port) -> set[str]:
    return {name.removesuffix(":0").removeprefix("serving_default_") for name in (port.name, port.key) if name}


def channels_last(shape: Shape) -> Shape:
    return (shape[0], *shape[2:], shape[1]) if shape and len(shape) > 2 else shape


def handed_across(real: Array, port: Port, converted: Converted) -> Array:
    """One of the model's feeds as the conversion's input stores it."""
    name, dtype = printable(label(port)), base_or_float(port.dtype)
    if not compatible(real.shape, port.shape):
        if not (converted.may_be_channels_first and compatible(real.shape, channels_last(port.shape))):
            raise UsageError(
                f"The conversion takes {name} as {shape_text(port.shape)}, and the feed is {shape_text(real.shape)}. "
                f"Feed that shape, or give it with {spelled().name('shapes')}."
            )
        real = np.moveaxis(real, -1, 1)
        notes.note(f"The conversion takes {name} with its channels first, so it is fed transposed.")
    if (grid := converted.grids.get(port.name)) and real.dtype != dtype.numpy:
        if clipped := int(grid.quantization.clips(real, dtype).sum()):
            low, high = grid.quantization.to_real(grid.quantization.to_stored(np.array([-np.inf, np.inf]), dtype))
            notes.note(
                f"The conversion's input {name} holds {low:.3g} to {high:.3g}, so it clips {clipped / real.size:.0%} "
                "of the feed. Feed values like those that it was calibrated on."
            )
        return grid.quantization.to_stored(real, dtype)
    if (real.dtype == object) == (dtype.kind == "S"):
        with np.errstate(all="ignore"):
            stored = real.astype(dtype.numpy, order="C")
        if dtype.kind in "fcS" or np.array_equal(stored, real):
            return stored
    raise UsageError(f"The conversion takes {name} as {dtype}, which cannot hold the feed. Feed values that both take.")
