"""From what the user typed to the graph file and the checkpoint that it stands for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tfinspect.base import files, notes
from tfinspect.base.errors import Error, ReadError, UsageError
from tfinspect.base.text import did_you_mean, printable, some
from tfinspect.formats import detect, events, sstable

_PART = re.compile(r"\.index$|\.meta$|(\.data)?-\d{5}-of-\d{5}$")
_ARCHIVE = re.compile(rb"(?s)(?!.{4}TFL3).{0,500}?PK\x03\x04|PK\x05\x06|\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|.{257}ustar")
_STATE = re.compile(rb'^model_checkpoint_path:\s*"(.*)"', re.MULTILINE)


class Location(NamedTuple):
    """The files that a path stands for. `checkpoint` is a prefix, and is set only if the path led to one."""

    graph: Path | None  # None for a checkpoint that has no graph
    checkpoint: Path | None = None
    source: Path | None = None  # the archive that they come from
    unpacked: Path | None = None  # and its folder in the cache


def locate(given: str | os.PathLike[str], formats: Sequence[detect.Format] = ()) -> Location:
    """Takes a file, a folder of a model, versions or logs, a part of a checkpoint, or a path in an archive."""
    text = os.fspath(given)
    if re.match(r"[a-z][a-z0-9+]+://", text):
        raise ReadError(f"{text} is a URL, and tfinspect reads only local files. Download the model first.")
    path = Path(os.path.expanduser(text))
    try:
        if path.is_dir():
            return _in_folder(path, formats)
        holder = next((each for each in (path, *path.parents) if each.is_file()), None)
        if holder and is_archive(holder):
            return _in_archive(holder, path.relative_to(holder), formats)
        if prefix := _prefix_of(path):
            return _with_graph(prefix)
        if path.exists():
            return Location(path)
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
    except (OSError, ValueError) as error:
        raise ReadError(f"Cannot read {path}: {files.reason(error)}. Check the path and its permissions.") from None
    if path.is_symlink():
        raise ReadError(f"{path} is a link to {os.readlink(path)}, which does not exist. Fetch that file.")
    raise ReadError(f"{path} does not exist.{did_you_mean(path.name, siblings) or ' Check the path.'}")


def checkpoint_prefix(given: str | os.PathLike[str]) -> Path:
    """The prefix for any file or folder of a checkpoint. Whether it can be read shows when it is needed."""
    path = Path(os.path.expanduser(given))
    try:
        if path.is_dir():
            return _latest(path) or _latest(path / "variables") or _v1_in(path) or path
        return _prefix_of(path) or path.with_name(_PART.sub("", path.name) or path.name)
    except (OSError, ValueError):
        return path


def checkpoint_beside(graph: Path, kind: str) -> Path | None:
    """The prefix at which TensorFlow saves the weights of a graph file of this kind."""
    if kind == "savedmodel":
        return graph.parent / "variables" / "variables"
    if kind == "metagraph":
        return graph.with_name(re.sub(r"\.meta(\.\w+)?$|\.pb(txt)?$", "", graph.name) or graph.name)
    return None


def graph_of_checkpoint(prefix: Path) -> Path | None:
    return _with_graph(prefix).graph


def v1_shards(prefix: Path) -> list[Path]:
    """The files of a checkpoint in the format before 2016, which has no index."""
    if prefix.is_file():
        return [prefix] if sstable.is_table(prefix) else []
    pattern = re.compile(re.escape(prefix.name) + r"-\d{5}-of-\d{5}")
    names = os.listdir(prefix.parent) if prefix.parent.is_dir() else []
    return [prefix.parent / name for name in sorted(filter(pattern.fullmatch, names))]


def suffixed(prefix: Path, suffix: str) -> Path:
    """Unlike `Path.with_suffix`, this keeps a suffix that the prefix has, as in `model.ckpt`."""
    return Path(f"{prefix}{suffix}")


def is_archive(path: Path) -> bool:
    with open(path, "rb") as file:
        if not _ARCHIVE.match(file.read(512)):
            return False
    from tfinspect.formats.archives import unpack

    return unpack.is_archive(path)


def _in_archive(archive: Path, inner: Path, formats: Sequence[detect.Format]) -> Location:
    from tfinspect.formats.archives import contents, unpack

    root = unpack.unpacked(archive)
    if ".." in inner.parts:
        raise ReadError(f"{archive / inner} leads out of the archive. Give the path without '..'.")
    with shown_as(root, archive):
        place = root / inner
        if place.is_dir() and not (inner.parts and _holds_model(place)):
            place = contents.only_model(place, archive / inner, formats)
        found = _in_folder(place, formats) if place.is_dir() else locate(place, formats)
        return found._replace(source=archive, unpacked=root)


def _holds_model(folder: Path) -> bool:
    return bool(saved_model_in(folder) or _latest(folder)) or any(name.isdecimal() for name in os.listdir(folder))


@contextmanager
def shown_as(hidden: Path | None, shown: Path | None) -> Iterator[None]:
    """Make the notes and errors of this block name a folder in the cache by the user's file that it came from."""

    def reworded(text: str) -> str:
        return text.replace(str(hidden), str(shown)) if hidden else text

    try:
        with notes.reworded(reworded):
            yield
    except Error as error:
        error.args = tuple(printable(reworded(line)) for line in error.args)
        raise


def _prefix_of(path: Path) -> Path | None:
    """The checkpoint that a path is the prefix of, or an index, shard or state file of."""
    if not path.exists():
        known = any(suffixed(path, suffix).exists() for suffix in (".index", ".meta"))
        return path if known or v1_shards(path) else None
    if not path.is_file():
        return None
    if re.search(r"\.index$|\.data-\d{5}-of-\d{5}$", path.name) or sstable.is_table(path):
        return path.with_name(_PART.sub("", path.name) or path.name)
    return _in_state_file(path)


def _in_state_file(state: Path) -> Path | None:
    """The prefix in a `checkpoint` file. It is sought in that file's folder, as folders get moved."""
    if not state.is_file():
        return None
    with open(state, "rb") as file:
        match = _STATE.search(file.read(4096))
    if not match:
        return None
    name = os.fsdecode(match[1].decode("unicode_escape", "replace").encode("latin-1", "replace"))
    prefix = state.parent / re.sub(r"-\?{5}-of-\d{5}$", "", re.split(r"[/\\]", name)[-1])
    return prefix if prefix != state and not prefix.is_dir() and _prefix_of(prefix) else None


def _latest(folder: Path) -> Path | None:
    """The prefix that a folder's `checkpoint` file names, or else the one with the highest step."""
    if not folder.is_dir():
        return None
    if stated := _in_state_file(folder / "checkpoint"):
        return stated
    names = {_PART.sub("", name) for name in os.listdir(folder) if name.endswith((".index", ".meta"))} - {""}
    return folder / max(names, key=_by_step) if names else None


def _v1_in(folder: Path) -> Path | None:
    """The V1 checkpoint in a folder, or the latest of one training run. Only its content identifies such a file."""
    tables = [path for path in folder.iterdir() if path.is_file() and os.access(path, os.R_OK)]
    names = sorted({_PART.sub("", path.name) for path in tables if sstable.is_table(path)} - {""}, key=_by_step)
    if len({re.sub(r"-\d+$", "", name) for name in names}) > 1:
        raise ReadError(f"{folder} holds several checkpoints. Name one: {some(folder / name for name in names)}")
    if len(names) > 1:
        notes.note(f"{folder} holds several checkpoints. Using the latest, {names[-1]}.")
    return folder / names[-1] if names else None


def _by_step(name: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", name)], name


def _with_graph(prefix: Path) -> Location:
    """A checkpoint with its own .meta file, else its SavedModel's graph, else a graph of the same training run."""
    if suffixed(prefix, ".meta").exists():
        return Location(suffixed(prefix, ".meta"), prefix)
    if prefix.name == "variables" and (graph := saved_model_in(prefix.absolute().parent.parent)):
        return Location(graph, prefix)
    for graph in [*sorted(prefix.parent.glob("*.meta"), reverse=True), prefix.parent / "graph.pbtxt"]:
        same_run = graph.suffix != ".meta" or re.sub(r"-\d+$", "", graph.stem) == re.sub(r"-\d+$", "", prefix.name)
        if same_run and graph.exists():
            notes.note(f"{prefix.name} has no .meta file of its own. Using the graph in {graph.name}.")
            return Location(graph, prefix)
    return Location(None, prefix)


def saved_model_in(folder: Path) -> Path | None:
    return next((folder / name for name in files.SAVED_MODEL_FILES if (folder / name).exists()), None)


def _in_logs(folder: Path) -> Path | None:
    """The event file with the last graph, in a folder of logs or in one of its runs. None if it has no logs."""
    runs: dict[Path, list[Path]] = {}
    for path in sorted([*folder.glob("*"), *folder.glob("*/*tfevents*"), *folder.glob("*/*/*tfevents*")]):
        if events.is_event_file(path):
            runs.setdefault(path.parent, []).append(path)
    found = {run: log for run, paths in runs.items() if (log := events.latest_with_graph(paths))}
    if folder not in found and len(found) > 1:
        raise UsageError(f"{folder} holds the logs of several runs. Name one: {some(found)}")
    if runs and not found:
        raise events.no_graph(f"{folder} has TensorBoard logs that hold")
    return found.get(folder) or next(iter(found.values()), None)


def _in_folder(folder: Path, formats: Sequence[detect.Format]) -> Location:
    if graph := saved_model_in(folder):
        return Location(graph)
    entries = sorted(folder.iterdir())
    if versions := [entry for entry in entries if entry.name.isdecimal() and entry.is_dir()]:
        newest = max(versions, key=lambda entry: int(entry.name))
        notes.note(f"{folder} holds numbered versions. Using the highest, {newest.name}.")
        return _in_folder(newest, formats)
    if prefix := _latest(folder):
        if sum(entry.suffix == ".index" for entry in entries) > 1:
            notes.note(f"{folder} holds several checkpoints. Using the latest, {prefix.name}.")
        return _with_graph(prefix)
    names = {entry.name for entry in entries}
    if detect.is_keras_folder(folder):
        return Location(folder)
    if detect.is_tfjs(folder / "model.json"):
        return Location(folder / "model.json")
    suffixes = (".pb", ".pbtxt", ".gz", ".h5", ".keras", *(each.suffix for each in formats))
    graphs = [e for e in entries if e.suffix in suffixes and e.name not in ("fingerprint.pb", "keras_metadata.pb")]
    found = graphs + [entry for entry in entries if entry.is_dir() and saved_model_in(entry)]
    if found in ([], [folder / "graph.pbtxt"]) and (prefix := _v1_in(folder)):
        return _with_graph(prefix)
    if len(found) == 1:
        notes.note(f"{folder} is not a SavedModel folder. Using the one model in it, {found[0].name}.")
        return locate(found[0], formats)
    if found:
        raise ReadError(f"{folder} is not a model, but holds several. Name one: {some(found)}")
    if log := _in_logs(folder):
        return Location(log)
    raise ReadError(
        f"{folder} holds no saved_model.pb, numbered version or checkpoint. "
        f"It has: {some(sorted(names)) or 'nothing, it is empty'}. Give the folder or file of the model itself."
    )
