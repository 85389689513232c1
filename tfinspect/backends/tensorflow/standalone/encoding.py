"""Serializing a `Program`: as a GraphDef in binary or text, as a SavedModel, or as a model that tfinspect can read."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from google.protobuf import text_format

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type, set_shape
from tfinspect.backends.tensorflow.reader.graph_file import ModelFile
from tfinspect.backends.tensorflow.reader.meta_graph import MetaGraph
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.functions import finish_function
from tfinspect.backends.tensorflow.rewrite.nodes import add_assign
from tfinspect.backends.tensorflow.standalone.net import Net, Program, edge_from, type_attr
from tfinspect.base.snapshot import Snapshot
from tfinspect.graph.modules import MUST_COMPILE
from tfinspect.graph.ports import Port, Ports
from tfinspect.tensors import dtypes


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


def saved_model(program: Program, ports: Ports, variables: Sequence[str], fillers: Sequence[str]) -> bytes:
    """A SavedModel in the form that TensorFlow 1 wrote, and every later one loads.

    The checkpoint has each of the `variables` under its node's name. A loader runs `fillers` once.
    """
    model, top = protos.SavedModel(saved_model_schema_version=1), program.top
    meta = model.meta_graphs.add()
    meta.meta_info_def.tags.append("serve")
    if variables:
        _add_saver(top, meta, variables)
    if fillers:
        start = top.add("NoOp", [f"^{name}" for name in fillers], name=program.namer("init_all_tables"))
        meta.collection_def["saved_model_main_op"].node_list.value.append(start)
    signature = meta.signature_def[ports.signature or ""]
    signature.method_name = "tensorflow/serving/predict"
    for infos, side in ((signature.inputs, ports.inputs), (signature.outputs, ports.outputs)):
        for port in side:
            _describe(infos[port.key or ""], port)
    registry = program.library.registry
    types = sorted({node.op for node in program.every_node()})
    meta.meta_info_def.stripped_op_list.op.extend(filter(None, map(registry.get, types)))
    meta.graph_def.CopyFrom(graph_def(program))
    return model.SerializeToString(deterministic=True)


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


def _describe(info: protos.TensorInfo, port: Port) -> None:
    info.name, info.dtype = port.name, data_type(port.dtype)
    set_shape(info.tensor_shape, port.shape)


def _add_saver(top: Net, meta: protos.MetaGraphDef, variables: Sequence[str]) -> None:
    """The ops that restore and save the variables, and the collection from which Python makes objects of them."""

    def named(part: str) -> str:
        return top.program.namer(f"save/{part}")

    def strings(value: object, part: str) -> str:
        return top.constant(np.array(value, object), dtypes.STRING, name=named(part))

    kinds = [type_attr(top.nodes[name], "dtype") for name in variables]
    path = top.add("PlaceholderWithDefault", [strings("model", "filename")], name=named("Const"), dtype=dtypes.STRING)
    set_shape(top.nodes[path].attr["shape"].shape, ())
    entries = [path, strings(list(variables), "tensor_names"), strings([""] * len(kinds), "shape_and_slices")]
    restore = top.add("RestoreV2", entries, name=named("RestoreV2"), dtypes=kinds)
    assigns, reads = [], []
    for number, (name, dtype) in enumerate(zip(variables, kinds, strict=True)):
        inputs, is_resource = [name, edge_from(restore, number)], top.nodes[name].op == "VarHandleOp"
        assigns.append(add_assign(top.add, top.nodes[name].op, inputs, dtype, named("Assign")))
        if is_resource:
            reads.append(top.add("ReadVariableOp", [name], name=named("Read"), dtype=dtype))
        else:
            reads.append(top.add("Identity", [name], name=named("Read"), T=dtype))
        described = protos.VariableDef(
            variable_name=f"{name}:0",
            initializer_name=assigns[-1],
            snapshot_name=f"{reads[-1]}:0",
            is_resource=is_resource,
        )
        meta.collection_def["variables"].bytes_list.value.append(described.SerializeToString())
    save = top.add("SaveV2", [*entries, *reads], name=named("SaveV2"), dtypes=kinds)
    saved = top.add("Identity", [path, f"^{save}"], name=named("control_dependency"), T=dtypes.STRING)
    saver = meta.saver_def
    saver.filename_tensor_name, saver.save_tensor_name = f"{path}:0", f"{saved}:0"
    saver.restore_op_name = top.add("NoOp", [f"^{name}" for name in assigns], name=named("restore_all"))
    saver.version = saver.V2
