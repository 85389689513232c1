"""Finding the models among the members of an archive, at any depth."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfinspect.base.errors import ReadError, UsageError
from tfinspect.base.text import some
from tfinspect.formats import detect, events, sstable
from tfinspect.formats.archives.unpack import is_archive

_OF_CHECKPOINT = re.compile(r"\.(index|meta)$|^graph\.pbtxt$")


def only_model(root: Path, shown: Path, formats: Sequence[detect.Format]) -> Path:
    """The file or folder of the one model under `root`, which the user knows as `shown`."""
    found = list(models_under(root, formats))
    chosen = [path for path, has_graph in found if has_graph] or [path for path, _ in found]
    if len(chosen) > 1:
        listed = [f"  {shown / path.relative_to(root)}" for path in chosen[:50]]
        raise UsageError(f"{shown} holds {len(chosen)} models. Name one:", *listed)
    if not chosen:
        names = some(sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()))
        raise ReadError(f"{shown} holds no model. It has: {names or 'nothing'}. Check that it is the right archive.")
    return chosen[0]


def models_under(root: Path, formats: Sequence[detect.Format]) -> Iterator[tuple[Path, bool]]:
    """Each model, and whether it is known to be complete. Logs and bare weights often lie beside a complete one."""
    for place, inner, names in os.walk(root):
        folder = Path(place)
        inner[:] = sorted(name for name in inner if name not in ("__MACOSX", ".git"))
        names = sorted(name for name in names if not name.startswith("._"))
        if any(name.startswith("saved_model.pb") for name in names) or detect.is_keras_folder(folder):
            inner[:] = [name for name in inner if name not in ("variables", "assets", "assets.extra", "debug")]
            yield folder, True
            names = [name for name in names if not re.match(r"saved_model\.|keras_metadata|model\.weights", name)]
        elif any(name.endswith(".meta") or sstable.is_table(folder / name) for name in names):
            yield folder, any(name.endswith(".meta") or name == "graph.pbtxt" for name in names)
            names = [name for name in names if not _OF_CHECKPOINT.search(name) and ".data-" not in name]
        elif events.latest_with_graph([folder / name for name in names]):
            yield folder, False
        for name in names:
            if is_model_file(folder / name, formats):
                yield folder / name, not name.endswith(".weights.h5")


def is_model_file(path: Path, formats: Sequence[detect.Format]) -> bool:
    head = detect.head_of(path)
    if head.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as file:
                head = file.read(detect.HEAD)
        except (OSError, EOFError, zlib.error):
            return False
    if head.startswith(b"PK"):
        return not is_archive(path) and b"data.pkl" not in head
    return (
        head.startswith(b"\x89HDF")
        or detect.is_tfjs(path)
        or any(each.accepts(head) for each in formats)
        or detect.starts_like_graph(head)
    )
