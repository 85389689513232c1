"""Opening what the user named: locate it, read it, and choose a MetaGraph."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tfinspect import notes
from tfinspect.errors import ReadError, UsageError
from tfinspect.formats import locate
from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.checkpoint.index import OBJECT_GRAPH, CheckpointError
from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow import graph_file
from tfinspect.formats.tensorflow.blobs import Blobs
from tfinspect.formats.tensorflow.stored import StoredModel, meta_graphs
from tfinspect.formats.tensorflow.tensor_protos import set_shape
from tfinspect.model import Operation
from tfinspect.tensors.shapes import Shape

PathLike = str | os.PathLike[str]
Tags = str | Iterable[str] | None


def open_stored(
    given: PathLike,
    tags: Tags = None,
    checkpoint: PathLike | None = None,
    loaded_ops: Sequence[bytes] = (),
    *,
    infer: Callable[[StoredModel, Operation], tuple[Shape, ...]],
    any_tags: bool = False,
    weights_only: bool = False,
) -> list[StoredModel]:
    """The chosen MetaGraph, followed by the others if no tags were given.

    With `any_tags`, having no default among several is no error.
    With `weights_only`, a checkpoint that has no graph opens as a graph of its variables.
    """
    path, prefix = locate.locate(given)
    if path is None:
        assert prefix
        if not weights_only:
            raise ReadError(
                f"{prefix} is a checkpoint without a graph: it has no .meta file. List its values with "
                "tfinspect weights, or give the model's graph and pass this as --checkpoint."
            )
        path, file = locate.suffixed(prefix, ".index"), _variables_of(Checkpoint(prefix))
    else:
        with notes.progress(f"Reading {path.name}"):
            file = graph_file.read(path)
        _note_misleading_name(path, file)
    prefix = locate.checkpoint_prefix(checkpoint) if checkpoint else prefix or locate.checkpoint_beside(path, file.kind)
    metas = meta_graphs(file)
    is_served = any(list(meta.meta_info_def.tags) == ["serve"] for meta in metas)
    chosen = [metas[0] if any_tags and tags is None and not is_served else _choose(metas, tags)]
    chosen += [meta for meta in metas if meta is not chosen[0] and tags is None]
    return [StoredModel(path, file, meta, Checkpoint(prefix) if prefix else None, loaded_ops, infer) for meta in chosen]


def _choose(metas: list[Any], tags: Tags) -> Any:
    if tags is None and len(metas) == 1:
        return metas[0]
    given = ["serve"] if tags is None else tags.split(",") if isinstance(tags, str) else list(tags)
    wanted = {tag.strip() for tag in given} - {""}
    for meta in metas:
        stored = meta.meta_info_def.tags
        if {part.strip() for tag in stored for part in tag.split(",")} - {""} == wanted:
            return meta
    choices = " or ".join("--tags " + (",".join(meta.meta_info_def.tags) or "''") for meta in metas)
    problem = "has several MetaGraphs" if tags is None else f"has no MetaGraph tagged '{','.join(given)}'"
    raise UsageError(f"The model {problem}. Choose with {choices}")


def _note_misleading_name(path: Path, file: graph_file.GraphFile) -> None:
    name = path.name.removesuffix(".gz")
    what = {"graphdef": "a GraphDef", "savedmodel": "a SavedModel", "metagraph": "a MetaGraph"}[file.kind]
    named = "savedmodel" if name.startswith("saved_model.pb") else "metagraph" if name.endswith(".meta") else "graphdef"
    if named != file.kind and name.endswith((".pb", ".pbtxt", ".meta")):
        expected = {"graphdef": "a frozen graph", "savedmodel": "a SavedModel", "metagraph": "a MetaGraph"}[named]
        notes.note(f"{path} is named like {expected}, but holds {what}. Tools that go by the name will fail on it.")
    encoding = file.encoding.split(",")[0]
    if name.endswith(".pbtxt" if encoding == "binary" else (".pb", ".meta")):
        notes.note(f"{path} is in {encoding} format, despite its name. Tools that go by the name will fail on it.")
    if "gzip" in file.encoding and not path.name.endswith("gz"):
        notes.note(f"{path} is gzipped, despite its name. Other tools need it decompressed.")


def _variables_of(checkpoint: Checkpoint) -> graph_file.GraphFile:
    graph = protos.GraphDef()
    try:
        entries = checkpoint.entries
    except CheckpointError as error:
        raise ReadError(str(error)) from None
    for key, entry in entries.items():
        if key != OBJECT_GRAPH and entry.dtype:
            node = graph.node.add(name=key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE"), op="VarHandleOp")
            node.attr["shared_name"].s = key.encode()
            node.attr["dtype"].type = entry.dtype.number
            set_shape(node.attr["shape"].shape, entry.shape)
    return graph_file.GraphFile("checkpoint", "binary", graph, Blobs(b""))
