"""Finding the models that a commit's changed files are part of.

Content decides what is a model. A name only decides whether a file that does not open is a damaged model.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tfinspect.backends import registry
from tfinspect.backends.options import LoadOptions
from tfinspect.backends.registry import FORMATS
from tfinspect.base import files, notes
from tfinspect.base.errors import Error
from tfinspect.formats import detect, events, locate
from tfinspect.formats.archives import contents, unpack

_CHECKPOINT_PART = re.compile(r"\.index$|\.data-\d{5}-of-\d{5}$")
_SUFFIXES = "|".join(map(re.escape, (".keras", ".h5", ".hdf5", *(each.suffix for each in FORMATS))))
_MODEL_NAME = re.compile(rf"({_SUFFIXES})$|(frozen|graph|saved_model).*\.pb(txt)?(\.gz)?$", re.IGNORECASE)
_GRAPH_NAME = re.compile(r"\.(pb|pbtxt|meta)(\.gz)?$", re.IGNORECASE)


def models_of(changed: Iterable[str]) -> list[str]:
    """Each model once. A file that is part of none is left out."""
    with notes.silenced():
        return list(dict.fromkeys(str(model) for path in changed for model in _models_of(Path(path))))


def _models_of(path: Path) -> list[Path]:
    if folder := files.model_folder_of(path):
        return [locate.saved_model_in(folder) or folder]
    try:
        if path.is_dir():
            return [path]
        if _CHECKPOINT_PART.search(path.name):
            graph = locate.graph_of_checkpoint(path.with_name(_CHECKPOINT_PART.sub("", path.name)))
            return [graph] if graph else []
        if path.is_file() and locate.is_archive(path):
            root = unpack.unpacked(path)
            found = list(contents.models_under(root, FORMATS))
            inner = [locate.saved_model_in(each) or each for each, _ in found if _is_model(each)]
            return [path] if inner and len(found) == 1 else [path / each.relative_to(root) for each in inner]
        return [path] if _is_model(path) else []
    except Error:  # an archive that is not unpacked may hide a model, so the check reports it
        return [path]
    except OSError:
        return [path] if _MODEL_NAME.search(path.name) or _GRAPH_NAME.search(path.name) else []


def _is_model(path: Path) -> bool:
    if path.is_dir():
        return locate.locate(path).graph is not None
    with path.open("rb") as file:
        head = file.read(detect.HEAD)
    if head.startswith(b"\x89HDF"):
        return not _is_other_hdf5(path)
    if _MODEL_NAME.search(path.name) or any(each.accepts(head) for each in FORMATS) or detect.is_keras_zip(path):
        return True
    if _GRAPH_NAME.search(path.name):
        return _opens_as_graph(path) or _is_damaged_graph(head)
    if events.is_event_file(path):
        return bool(events.latest_with_graph([path]))
    return contents.is_model_file(path, FORMATS) and _opens_as_graph(path)


def _opens_as_graph(path: Path) -> bool:
    with suppress(Error):
        return bool(registry.open_model(path, LoadOptions(any_tags=True)))
    return False


def _is_damaged_graph(head: bytes) -> bool:
    """Label maps and server settings have the suffixes of graphs too. An empty file or an LFS pointer counts."""
    if not files.is_text(head):
        return detect.starts_like_graph(head)
    return bool(re.search(rb"\A\s*\Z|\Aversion https://|\A/annex/|\bop\s*:|(meta_info|graph)_def", head))


def _is_other_hdf5(path: Path) -> bool:
    """Data sets and bare weights are HDF5 files too. What cannot be read is left for the check to report."""
    import h5py

    with suppress(OSError), h5py.File(path, "r", locking=False) as file:
        return "model_config" not in file.attrs
    return False
