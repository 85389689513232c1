"""From the files that a commit changes to the models that they are part of."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tfinspect import files

_SAVED_MODEL = ("saved_model.pb", "saved_model.pbtxt")
_CHECKPOINT_PART = re.compile(r"\.index$|\.data-\d{5}-of-\d{5}$")
_HEAD = 4096


def models_of(changed: Iterable[str]) -> list[str]:
    """Each model once. A file that is part of none is left out."""
    return list(dict.fromkeys(str(model) for path in changed if (model := _model_of(Path(path)))))


def _model_of(path: Path) -> Path | None:
    for folder in path.parents:
        graphs = [folder.parent / name for name in _SAVED_MODEL] if folder.name in ("variables", "assets") else []
        if graph := next(filter(Path.exists, graphs), None):
            return graph
    if _CHECKPOINT_PART.search(path.name):
        graph = path.with_name(_CHECKPOINT_PART.sub(".meta", path.name))
        return graph if graph.exists() else None
    if path.suffix == ".meta":
        return None if _is_other_text(path) else path
    if path.suffix == ".h5":
        return None if _is_other_hdf5(path) else path
    return path if path.suffix in (".pb", ".pbtxt", ".keras", ".tflite") or path.is_dir() else None


def _is_other_hdf5(path: Path) -> bool:
    """Data sets and bare weights are .h5 files too. What cannot be read is left for the check to report."""
    import h5py

    with suppress(OSError), h5py.File(path, "r") as file:
        return "model_config" not in file.attrs
    return False


def _is_other_text(path: Path) -> bool:
    """Game engines and other tools write .meta files too."""
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        head = file.read(_HEAD)
    return files.is_text(head) and not re.search(rb"(meta_info|graph)_def\s*:?\s*[{<]", head)
