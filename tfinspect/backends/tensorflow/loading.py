"""Reading a located file, whichever of TensorFlow's forms it has, and choosing a MetaGraph."""

from collections.abc import Sequence
from pathlib import Path

from tfinspect.backends.options import LoadOptions
from tfinspect.backends.tensorflow import bare_checkpoint
from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.reader import graph_file
from tfinspect.backends.tensorflow.reader.graph_file import ModelFile
from tfinspect.backends.tensorflow.reader.meta_graph import MetaGraph
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.base import notes
from tfinspect.base.errors import ReadError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.snapshot import Snapshot
from tfinspect.formats import detect, events, locate


def read_models(location: locate.Location, options: LoadOptions, loaded_ops: Sequence[bytes]) -> list[TensorFlowModel]:
    """The chosen MetaGraph, followed by the others if no tags were given. For `loaded_ops`, see `TensorFlowModel`."""
    file, tags, checkpoint = _read(location, options), options.tags, options.checkpoint
    file = file._replace(source=location.source or file.source)
    prefix = locate.checkpoint_prefix(checkpoint) if checkpoint else location.checkpoint
    prefix = prefix or locate.checkpoint_beside(file.path, file.kind)
    metas = file.meta_graphs
    is_served = any(meta.tags == ["serve"] for meta in metas)
    chosen = [metas[0] if options.any_tags and tags is None and not is_served else _with_tags(metas, tags)]
    chosen += [meta for meta in metas if meta is not chosen[0] and tags is None]
    weights = Checkpoint(prefix, file.snapshot) if prefix else file.weights
    models = [TensorFlowModel(file, meta, weights, loaded_ops) for meta in chosen]
    file.snapshot.verify()  # otherwise the checkpoint and assets, read later, may belong to another graph
    return models


def read_plain(path: Path, loaded_ops: Sequence[bytes] = ()) -> TensorFlowModel:
    """A graph file or a SavedModel that tfinspect wrote."""
    with notes.silenced():
        return read_models(locate.locate(path), LoadOptions(), loaded_ops)[0]


def _read(location: locate.Location, options: LoadOptions) -> ModelFile:
    path = location.graph
    if path is None and not options.weights_only:
        raise ReadError(
            f"{location.checkpoint} is a checkpoint without a graph: it has no .meta file. List its values with "
            f"{spelled().weights_alone()}, or give the model's graph and pass this as "
            f"{spelled().name('checkpoint')}."
        )
    if path is None:
        return bare_checkpoint.read(location)
    if form := detect.keras_form(path):
        return _read_keras(path, location.source or path, form, options)
    if detect.is_tfjs(path):
        return _read_tfjs(path, location.source or path, options)
    if events.is_event_file(path):
        blobs = Blobs(graph := events.last_graph(path))
        _, metas = graph_file.parse(graph, ["GraphDef"], blobs, path)
        return ModelFile(path, "graphdef", "binary", metas, blobs, path.stat().st_size, Snapshot(()))
    return graph_file.read(path)


def _read_tfjs(path: Path, shown: Path, options: LoadOptions) -> ModelFile:
    from tfinspect.formats.tfjs import WebModel

    model = WebModel(path)
    if model.is_layers:
        file = _read_keras(model.as_hdf5(), shown, "hdf5", options)
    else:
        from tfinspect.backends.tensorflow.reader.tfjs_graph import serialized

        blobs = Blobs(data := serialized(model))
        metas = graph_file.parse(data, ["MetaGraphDef"], blobs, path)[1]
        file = ModelFile(path, "graphdef", "text", metas, blobs, 0, model.snapshot, shown_kind="tfjs")
    return file._replace(size=model.size, source=path, parts=model.shards)


def _read_keras(path: Path, shown: Path, form: str, options: LoadOptions) -> ModelFile:
    from tfinspect.formats.keras.export import export
    from tfinspect.formats.keras.source import Source

    source = Source(path, shown, form)
    if source.config is None or options.raw_weights:
        from tfinspect.backends.tensorflow import bare_hdf5

        return bare_hdf5.read(source, options.weights_only or options.raw_weights)
    exported = export(source, options.allow_lambda, options.keras_code, options.verbose, options.shapes)
    with notes.silenced():
        file = graph_file.read(exported.folder / "saved_model.pb")
    return file._replace(size=source.size, source=source.path, keras=exported, shown_kind="keras")


def _with_tags(metas: list[MetaGraph], tags: str | None) -> MetaGraph:
    """The MetaGraph with exactly these tags. Without any: the only one, or else the one tagged `serve`."""
    if tags is None and len(metas) == 1:
        return metas[0]
    given = ["serve"] if tags is None else tags.split(",")
    wanted = {tag.strip() for tag in given} - {""}
    for meta in metas:
        if {part.strip() for tag in meta.tags for part in tag.split(",")} - {""} == wanted:
            return meta
    choices = " or ".join(spelled().option("tags", ",".join(meta.tags)) for meta in metas)
    problem = "has several MetaGraphs" if tags is None else f"has no MetaGraph tagged '{','.join(given)}'"
    raise UsageError(f"The model {problem}. Choose with {choices}")
