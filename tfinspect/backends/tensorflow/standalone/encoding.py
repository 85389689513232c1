"""A `Program` as protobuf: a GraphDef in binary or text, and a model that the rest of the library can read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from google.protobuf import text_format

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.reader.graph_file import ModelFile
from tfinspect.backends.tensorflow.reader.meta_graph import MetaGraph
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.functions import finish_function
from tfinspect.backends.tensorflow.standalone.net import Net, Program
from tfinspect.base.snapshot import Snapshot
from tfinspect.graph.modules import MUST_COMPILE


def _whole_nodes(net: Net, with_large: bool) -> Iterator[protos.NodeDef]:
    for node in net.nodes.values():
        if with_large and (value := net.program.large.get(node.name)) is not None:
            node = protos.NodeDef.FromString(node.SerializeToString())
            node.attr["value"].tensor.tensor_content = value.tobytes()
        yield node


def _all_but_nodes(program: Program, with_large: bool) -> protos.GraphDef:
    graph = protos.GraphDef()
    graph.versions.producer = program.producer
    for name, net in program.functions.items():
        function = graph.library.function.add(node_def=_whole_nodes(net, with_large))
        results = list(zip(net.results, net.result_types, strict=True))
        finish_function(function, net.args, results, net.effects, program.library)
        function.signature.name = name
        if net.is_compiled:
            function.attr[MUST_COMPILE].b = True
    for name, gradient in program.gradients.items():
        graph.library.gradient.add(function_name=name, gradient_func=gradient)
    return graph


def graph_def(program: Program, with_large: bool = True) -> protos.GraphDef:
    graph = _all_but_nodes(program, with_large)
    graph.node.extend(_whole_nodes(program.top, with_large))
    return graph


def pieces(program: Program, as_text: bool) -> Iterator[bytes]:
    """The bytes of a GraphDef, a node at a time, so that its weights are never in memory twice."""

    def encoded(graph: protos.GraphDef) -> bytes:
        return text_format.MessageToBytes(graph) if as_text else graph.SerializeToString(deterministic=True)

    for node in _whole_nodes(program.top, True):
        yield encoded(protos.GraphDef(node=[node]))
    yield encoded(_all_but_nodes(program, True))


def size_of(program: Program) -> int:
    """About how many bytes its GraphDef has, and not fewer."""
    nodes = list(program.every_node())
    large = sum(program.large[node.name].nbytes for node in nodes if node.name in program.large)
    return large + sum(node.ByteSize() + 32 for node in nodes)


def as_model(program: Program, loaded_ops: Sequence[bytes]) -> TensorFlowModel:
    """The program as it is now, to walk and to infer shapes on. Its large constants have shapes, but no values."""
    meta = MetaGraph(graph_def(program, with_large=False))
    file = ModelFile(Path("extracted"), "graphdef", "binary", [meta], Blobs(b""), 0, Snapshot(()))
    return TensorFlowModel(file, meta, None, loaded_ops)
