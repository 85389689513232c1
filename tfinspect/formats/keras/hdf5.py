"""Opening an HDF5 file, and finding the parts of it that lead to other files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from tfinspect.base.errors import ReadError
from tfinspect.base.text import brief
from tfinspect.formats.keras.judge import OUTSIDE, Objection, refuse

HardLink = h5py.HardLink
_CONTAINERS = ("model_weights", "layers", "_layer_checkpoint_dependencies")


@contextmanager
def opened(path: Path, shown: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:  # h5py raises each for damage
        raise ReadError(
            f"{shown} has HDF5 data, as a Keras .h5 does, but is truncated or corrupt: {brief(str(error), 150)}. "
            "Copy or download it again."
        ) from None


def write_config(path: Path, config: str) -> None:
    with h5py.File(path, "r+", locking=False) as file:
        file.attrs["model_config"] = config


def text_attribute(file: h5py.File, name: str) -> str | None:
    value = file.attrs.get(name)
    return None if value is None else value.decode() if isinstance(value, bytes) else str(value)


def datasets(file: h5py.File, shown: Path) -> dict[str, h5py.Dataset]:
    """Every array, by its path. Raises if anything in the file stands for another file; no link is followed."""
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
    found, objections = {}, []
    for raw, type in links:
        name, problem = raw.decode(errors="replace"), None
        if type not in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT):
            problem = "an external link"
        elif type == h5py.h5l.TYPE_HARD and isinstance(item := file[raw], h5py.Dataset):
            found[name] = item
            problem = "external storage" if item.external else "a virtual dataset" if item.is_virtual else None
        if problem:
            layer = next((part for part in name.split("/") if part not in _CONTAINERS), name)
            objections.append(Objection(layer, OUTSIDE, f"reads {brief(name)} from another file, through {problem}"))
    refuse(objections, shown)
    return found
