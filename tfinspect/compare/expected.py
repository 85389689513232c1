"""Holding results to those that an earlier run saved in an .npy or .npz file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfinspect import files
from tfinspect.errors import UsageError
from tfinspect.feeds import arrays
from tfinspect.feeds.slot import UnfitError
from tfinspect.run.evaluation import Value
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.tolerance import Tolerance, drift
from tfinspect.text import some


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


def _as_result(array: Array) -> Array:
    if array.dtype.kind not in "SUbiufc":
        raise UsageError(f"Cannot compare with an array of {array.dtype}. Use a file that eval --save wrote.")
    return (
        (np.char.encode(array) if array.dtype.kind == "U" else array).astype(object)
        if array.dtype.kind in "SU"
        else array
    )


def mismatches(
    values: Sequence[Value], expected: Mapping[str, Array], tolerance: Tolerance, complete: bool = False
) -> list[Mismatch]:
    """How results differ from saved ones. A result is sought under its key, its name, and its op's name.

    If the results are `complete`, a saved one that is not among them is a mismatch too.
    """
    if "" in expected and len(values) > 1:
        raise UsageError(f"The .npy file holds one array, and there are {len(values)} results. Name one, or use .npz.")
    found, unmatched = [], dict.fromkeys(expected)
    for value in values:
        key = next((k for k in (value.key, value.name, value.name.removesuffix(":0"), "") if k in expected), None)
        if key is not None:
            unmatched.pop(key, None)
        if key is None:
            detail = None if value.array is None else f"the file has no such result, only {some(expected)}"
        elif value.array is None:
            detail = "it has no value in this run"
        else:
            ours = _as_result(value.array.astype(bytes)) if value.array.dtype == object else value.array
            detail = drift(expected[key], ours, tolerance)
        if detail:
            found.append(Mismatch(value.key or value.name, detail))
    if complete:
        found += [Mismatch(key, "it is saved there, but is no longer an output of the model") for key in unmatched]
    return found
