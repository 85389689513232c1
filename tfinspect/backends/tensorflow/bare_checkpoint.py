"""Reading a checkpoint that has no graph. It gets a synthetic one, with a variable op for each saved tensor."""

from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint
from tfinspect.backends.tensorflow.checkpoint.index import OBJECT_GRAPH, Entry
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type, set_shape
from tfinspect.backends.tensorflow.reader.graph_file import ModelFile
from tfinspect.backends.tensorflow.reader.meta_graph import MetaGraph
from tfinspect.base.errors import MissingWeightsError, ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.formats.locate import Location, suffixed, v1_shards


def read(location: Location) -> ModelFile:
    assert location.checkpoint
    path = suffixed(location.checkpoint, ".index")
    if not path.exists():
        path = next(iter(v1_shards(location.checkpoint)), path)
    snapshot = Snapshot([path])
    try:
        entries = Checkpoint(location.checkpoint).entries
    except MissingWeightsError as error:
        raise ReadError(str(error)) from None
    return ModelFile(path, "checkpoint", "binary", [graph_of(entries)], Blobs(b""), path.stat().st_size, snapshot)


def graph_of(entries: dict[str, Entry]) -> MetaGraph:
    graph = protos.GraphDef()
    for key, entry in entries.items():
        if key != OBJECT_GRAPH and entry.dtype:
            node = graph.node.add(name=key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE"), op="VarHandleOp")
            node.attr["shared_name"].s = key.encode()
            node.attr["dtype"].type = data_type(entry.dtype)
            set_shape(node.attr["shape"].shape, entry.shape)
    return MetaGraph(graph)
