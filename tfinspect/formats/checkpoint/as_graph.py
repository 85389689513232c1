"""The `Reader` of a checkpoint that has no graph. It makes one up, with a variable op for each saved tensor."""

from tfinspect.errors import ReadError
from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.checkpoint.index import OBJECT_GRAPH, CheckpointError, Entry
from tfinspect.formats.definitions import protos
from tfinspect.formats.locate import Location, suffixed, v1_shards
from tfinspect.formats.reader import ModelFile
from tfinspect.formats.snapshot import Snapshot
from tfinspect.formats.tensorflow.blobs import Blobs
from tfinspect.formats.tensorflow.meta_graph import MetaGraph
from tfinspect.formats.tensorflow.tensor_protos import data_type, set_shape


def accepts(location: Location) -> bool:
    return location.graph is None


def read(location: Location) -> ModelFile:
    assert location.checkpoint
    path = suffixed(location.checkpoint, ".index")
    if not path.exists():
        path = next(iter(v1_shards(location.checkpoint)), path)
    snapshot = Snapshot([path])
    try:
        entries = Checkpoint(location.checkpoint).entries
    except CheckpointError as error:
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
