"""Writing arrays to .npy and .npz files."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfinspect.base import files, notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import count, some
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import in_numpy_type
from tfinspect.tensors.shapes import shape_text

if TYPE_CHECKING:
    from tfinspect.run.evaluation import Value


def check_suffix(path: str | Path, total: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".npy", ".npz"):
        raise UsageError(f"Cannot tell a format from the name {path}. End it in .npy or .npz.")
    if suffix == ".npy" and total != 1:
        raise UsageError(f"An .npy file holds one array, and there are {total:,}. Save to an .npz file.")


def iteration_key(key: str, number: int) -> str:
    """Where an .npz file has one iteration of the result that it holds under `key`."""
    return f"{key}#{number}"


def save_values(path: str | Path, values: "Sequence[Value]", every_iteration: bool) -> None:
    """Write each result's last value. With `every_iteration` an .npz file adds the others, and an .npy stacks them."""
    option = notes.spelled().option("every_iteration")
    if every_iteration and (capped := [value.name for value in values if value.capped]):
        raise UsageError(
            f"{some(capped, 3)} ran more often than the run kept, so not every iteration can be saved. "
            f"Raise {notes.spelled().name('max_iterations')}."
        )
    save_arrays(path, _named(values, every_iteration, stacks=Path(path).suffix.lower() == ".npy"))
    if every_iteration and all(value.iterations is None for value in values):
        notes.note(f"{option} has no effect, as no result is inside a loop or a branch.")
    if not every_iteration and (looped := [v.name for v in values if v.capped or len(v.iterations or ()) > 1]):
        notes.note(f"Of {some(looped, 3)}, that is the last iteration. {option} keeps them all.")


def _named(values: "Sequence[Value]", every_iteration: bool, stacks: bool) -> Iterator[tuple[str, Array]]:
    for value in values:
        key, iterations = value.key or value.name, (every_iteration and value.iterations) or []
        if iterations and stacks:
            if len(shapes := dict.fromkeys(each.shape for each in iterations)) > 1:
                raise UsageError(
                    f"The iterations of {key} have the shapes {some(map(shape_text, shapes), 3)}, "
                    "so they do not stack into one array. Save to an .npz file."
                )
            yield key, np.stack(iterations)
        elif value.array is not None:
            yield key, value.array
            yield from ((iteration_key(key, number), each) for number, each in enumerate(iterations))


def save_arrays(path: str | Path, named: Iterable[tuple[str, Array]]) -> None:
    """Write arrays one at a time. Nothing is pickled."""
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
            notes.note(f"{name} has strings that end in zero bytes, which NumPy's files drop. --json keeps them.")
        return array.astype(bytes)
    wider = in_numpy_type(array)
    if wider is not array:
        notes.note(f"{name} is saved as {wider.dtype}, as NumPy's files cannot name {array.dtype}.")
    return wider
