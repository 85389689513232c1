"""Writing arrays to .npy and .npz files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tfinspect import files, notes
from tfinspect.errors import UsageError
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import in_numpy_type
from tfinspect.text import count, printable


def check_suffix(path: str | Path, total: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz"):
        raise UsageError(f"Cannot tell a format from the name {path}. End it in .npy or .npz.")
    if suffix == ".npy" and total != 1:
        raise UsageError(f"An .npy file holds one array, and there are {total:,}. Save to an .npz file.")


def save_arrays(path: str | Path, named: Iterable[tuple[str, Array]]) -> None:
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
