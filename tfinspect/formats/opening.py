"""Opening what the user named: locate it, read it, and choose a MetaGraph."""

from collections.abc import Callable, Sequence

from tfinspect import files
from tfinspect.arguments import PathLike
from tfinspect.errors import ReadError, UsageError
from tfinspect.formats import events, locate
from tfinspect.formats.checkpoint import as_graph
from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.keras.opener import KerasReader
from tfinspect.formats.reader import KerasOptions, Reader
from tfinspect.formats.tensorflow import graph_file
from tfinspect.formats.tensorflow.meta_graph import MetaGraph
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Operation
from tfinspect.notes import spelled
from tfinspect.tensors.shapes import Shape


def open_stored(
    given: PathLike,
    tags: str | None = None,
    checkpoint: PathLike | None = None,
    loaded_ops: Sequence[bytes] = (),
    *,
    infer: Callable[[StoredModel, Operation], tuple[Shape, ...]],
    keras: KerasOptions | None = None,
    any_tags: bool = False,
    weights_only: bool = False,
) -> list[StoredModel]:
    """The chosen MetaGraph, followed by the others if no tags were given.

    `loaded_ops` holds a serialized OpList for each custom op library, and `infer` gives the shapes of an op's outputs.
    With `any_tags`, having no default among several is no error.
    With `weights_only`, a checkpoint that has no graph opens as a graph of its variables.
    """
    location = locate.locate(given)
    if location.graph is None and not weights_only:
        raise ReadError(
            f"{location.checkpoint} is a checkpoint without a graph: it has no .meta file. List its values with "
            f"{spelled().weights_alone()}, or give the model's graph and pass this as "
            f"{spelled().name('checkpoint')}."
        )
    if location.graph and files.is_tflite(location.graph):
        from tfinspect.formats.tflite import stored

        for option, value in (("tags", tags), ("checkpoint", checkpoint), ("op_libraries", loaded_ops)):
            if value:
                raise UsageError(f"{spelled().name(option)} does not apply to a TFLite model. Leave it out.")
        with locate.shown_as(location.unpacked, location.source):
            return [stored.read(location.graph, location.source)]
    # The first that accepts is used. `graph_file` accepts any file, and says what an unknown one is, so it stays last.
    readers: Sequence[Reader] = (as_graph, KerasReader(keras or KerasOptions(), weights_only), events, graph_file)
    with locate.shown_as(location.unpacked, location.source):
        file = next(reader for reader in readers if reader.accepts(location)).read(location)
    file = file._replace(source=location.source or file.source)
    prefix = locate.checkpoint_prefix(checkpoint) if checkpoint else location.checkpoint
    prefix = prefix or locate.checkpoint_beside(file.path, file.kind)
    metas = file.meta_graphs
    is_served = any(meta.tags == ["serve"] for meta in metas)
    chosen = [metas[0] if any_tags and tags is None and not is_served else _with_tags(metas, tags)]
    chosen += [meta for meta in metas if meta is not chosen[0] and tags is None]
    weights = Checkpoint(prefix, file.snapshot) if prefix else file.weights
    models = [StoredModel(file, meta, weights, loaded_ops, infer) for meta in chosen]
    file.snapshot.verify()  # or the checkpoint and the assets, which were seen later, may be those of another graph
    return models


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
