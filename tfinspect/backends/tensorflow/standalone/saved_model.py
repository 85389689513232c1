"""A program as a SavedModel's MetaGraph, in the form that TensorFlow 1 wrote and every later one loads."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type, set_shape
from tfinspect.backends.tensorflow.standalone.encoding import graph_def
from tfinspect.backends.tensorflow.standalone.net import Net, Program, edge_from, type_attr
from tfinspect.graph.ports import Port, Ports
from tfinspect.tensors import dtypes


def saved_model(program: Program, ports: Ports, variables: Sequence[str], fillers: Sequence[str]) -> bytes:
    """The checkpoint has each of the `variables` under its node's name. A loader runs `fillers` once."""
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
        if is_resource:
            assigns.append(top.add("AssignVariableOp", inputs, name=named("Assign"), dtype=dtype))
            reads.append(top.add("ReadVariableOp", [name], name=named("Read"), dtype=dtype))
        else:
            assigns.append(top.add("Assign", inputs, name=named("Assign"), T=dtype, validate_shape=False))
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
