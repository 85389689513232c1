"""Results in .npy and .npz files: writing them, and holding new results to them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfinspect import files, notes
from tfinspect.errors import UsageError
from tfinspect.feeds import arrays
from tfinspect.feeds.slot import UnfitError
from tfinspect.run.evaluation import Value
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import in_numpy_type
from tfinspect.tensors.tolerance import Tolerance, drift
from tfinspect.text import count, printable, some


class Mismatch(NamedTuple):
    name: str
    detail: str


def check_suffix(path: str | Path, total: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz"):
        raise UsageError(f"Cannot tell a format from the name {path}. End it in .npy or .npz.")
    if suffix == ".npy" and total != 1:
        raise UsageError(f"An .npy file holds one array, and there are {total:,}. Save to an .npz file.")


def save(path: str | Path, named: Iterable[tuple[str, Array]]) -> None:
    """Write arrays one at a time. Nothing is pickled."""
    import zipfile

    written: set[str] = set()
    with files.write_whole(path) as file:
        if Path(path).suffix.lower() == ".npy":
            for name, array in named:
                np.save(file, _storable(name, array), allow_pickle=False)
                written.add(name)
        else:
            with zipfile.ZipFile(file, "w") as archive:
                for name, array in named:
                    if name not in written:
                        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                            np.save(member, _storable(name, array), allow_pickle=False)
                    written.add(name)
        if not written:
            raise UsageError(f"There is no array to write to {path}. Name an output that has a value.")
    notes.note(f"Wrote {count(len(written), 'array')} to {path}.")


def _storable(name: str, array: Array) -> Array:
    if array.dtype == object:
        if any(item.endswith(b"\0") for item in array.flat):
            notes.note(
                f"{printable(name)} has strings that end in zero bytes, which NumPy's files drop. --json keeps them."
            )
        return array.astype(bytes)
    wider = in_numpy_type(array)
    if wider is not array:
        notes.note(f"{printable(name)} is saved as {wider.dtype}, as NumPy's files cannot name {array.dtype}.")
    return wider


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


def mismatches(values: Sequence[Value], expected: Mapping[str, Array], tolerance: Tolerance) -> list[Mismatch]:
    """How results differ from saved ones. A result is sought under its key, its name, and its op's name."""
    if "" in expected and len(values) > 1:
        raise UsageError(f"The .npy file holds one array, and there are {len(values)} results. Name one, or use .npz.")
    found = []
    for value in values:
        key = next((k for k in (value.key, value.name, value.name.removesuffix(":0"), "") if k in expected), None)
        if key is None:
            detail = None if value.array is None else f"the file has no such result, only {some(expected)}"
        elif value.array is None:
            detail = "it has no value in this run"
        else:
            ours = _as_result(value.array.astype(bytes)) if value.array.dtype == object else value.array
            detail = drift(expected[key], ours, tolerance)
        if detail:
            found.append(Mismatch(value.key or value.name, detail))
    return found
