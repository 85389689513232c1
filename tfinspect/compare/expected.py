"""Comparing results with those that an earlier run saved in an .npy or .npz file."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfinspect.base import files
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import count, some
from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Tolerance
from tfinspect.compare.wording import by_element
from tfinspect.feeds import arrays
from tfinspect.feeds.slot import UnfitError
from tfinspect.run.evaluation import Value
from tfinspect.run.saving import iteration_key
from tfinspect.tensors.arrays import Array


class Mismatch(NamedTuple):
    """One result that differs from the saved one, and how."""

    name: str
    detail: str


def load(path: str | Path) -> dict[str, Array]:
    try:
        found = arrays.load(files.read_bytes(path))
    except UnfitError as error:
        raise UsageError(f"Cannot use {path}: {error}.") from None
    return {key: _as_result(array) for key, array in found.items()}


def mismatches(
    values: Sequence[Value], expected: Mapping[str, Array], tolerance: Tolerance, complete: bool = False
) -> list[Mismatch]:
    """How results differ from saved ones. A result is looked up by its key, its name, and its op's name.

    If the results are `complete`, a saved one that is not among them is a mismatch too.
    """
    if "" in expected and len(values) > 1:
        raise UsageError(f"The .npy file holds one array, and there are {len(values)} results. Name one, or use .npz.")
    found, unmatched = [], dict.fromkeys(expected)
    for value in values:
        key = next((k for k in (value.key, value.name, value.name.removesuffix(":0"), "") if k in expected), None)
        iterations = {} if key is None else _saved_iterations(expected, key, value)
        for each in [] if key is None else [key, *iterations]:
            unmatched.pop(each, None)
        if key is None:
            detail = None if value.array is None else f"the file has no such result, only {some(expected)}"
        elif value.array is None:
            detail = "it has no value in this run"
        elif iterations:
            detail = _iterations_difference(list(iterations.values()), value, tolerance)
        else:
            detail = by_element(measure(expected[key], _as_saved(value.array), tolerance))
        if detail:
            found.append(Mismatch(value.key or value.name, detail))
    if complete:
        found += [Mismatch(key, "it is saved there, but is no longer an output of the model") for key in unmatched]
    return found


def _as_result(array: Array) -> Array:
    if array.dtype.kind not in "SUbiufc":
        raise UsageError(f"Cannot compare with an array of {array.dtype}. Use a file that eval --save wrote.")
    if array.dtype.kind == "U":
        array = np.char.encode(array)
    return array.astype(object) if array.dtype.kind == "S" else array


def _as_saved(array: Array) -> Array:
    return _as_result(array.astype(bytes)) if array.dtype == object else array


def _saved_iterations(expected: Mapping[str, Array], key: str, value: Value) -> dict[str, Array]:
    """Each iteration by its key, if the file has them. An .npy file has them along an extra first axis."""
    if not key and value.iterations and expected[key].ndim == value.iterations[0].ndim + 1:
        return {iteration_key(key, number): expected[key][number, ...] for number in range(len(expected[key]))}
    keys = itertools.takewhile(expected.__contains__, (iteration_key(key, number) for number in itertools.count()))
    return {each: expected[each] for each in keys}


def _iterations_difference(saved: Sequence[Array], value: Value, tolerance: Tolerance) -> str | None:
    """The first iteration that differs, or else the difference in the number of iterations."""
    ours = value.iterations or ([] if value.array is None else [value.array])
    for number, (before, after) in enumerate(zip(saved, ours, strict=False)):
        if detail := by_element(measure(before, _as_saved(after), tolerance)):
            return f"in iteration {number}, {detail}"
    if value.capped and len(saved) > len(ours):
        raise UsageError(
            f"The file has {len(saved):,} iterations of {value.name}, and the run kept only {len(ours):,}. "
            f"Add {spelled().option('max_iterations', str(len(saved)))}."
        )
    if value.capped or len(saved) != len(ours):
        return f"it ran {'more than ' * value.capped}{count(len(ours), 'time')}, not {len(saved):,}"
    return None
