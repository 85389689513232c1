"""A TF.js graph model as a MetaGraph: with its weights in place, and with TensorFlow's ops for those of TF.js."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from google.protobuf import json_format

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import set_shape
from tfinspect.base.errors import ReadError
from tfinspect.base.text import brief
from tfinspect.formats.tfjs import WebModel
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array

_CONVOLVING = ("strides", "padding", "explicit_paddings", "data_format", "dilations")
_FUSED = {  # each with its product, and the attributes of that
    "_FusedMatMul": ("MatMul", ("transpose_a", "transpose_b")),
    "_FusedConv2D": ("Conv2D", _CONVOLVING),
    "FusedDepthwiseConv2dNative": ("DepthwiseConv2dNative", _CONVOLVING),
}
_RESULTS = {
    "Relu": "activations",
    "Neg": "y",
    "Mul": "z",
    "Sub": "z",
    "Relu6": "activations",
    "Elu": "activations",
    "LeakyRelu": "activations",
    "Sigmoid": "y",
    "Tanh": "y",
    "MatMul": "product",
}  # in a function; else "output"


def serialized(model: WebModel) -> bytes:
    if model.document.get("modelInitializer"):
        raise ReadError(
            f"{model.path} has tables, which are not read from TF.js. Open the SavedModel that it was converted from."
        )
    meta, weights = protos.MetaGraphDef(), dict(model.weights())
    signature = model.document.get("signature") or (model.document.get("userDefinedMetadata") or {}).get("signature")
    try:
        topology = json.loads(json.dumps(model.topology), object_hook=_with_base64)
        json_format.ParseDict(topology, meta.graph_def, ignore_unknown_fields=True)
        if signature:
            json_format.ParseDict(signature, meta.signature_def["serving_default"], ignore_unknown_fields=True)
        for nodes in (meta.graph_def.node, *(each.node_def for each in meta.graph_def.library.function)):
            for node in nodes:
                if node.op == "Const" and node.name in weights:
                    _fill(node, weights[node.name])
                elif node.op == "Const" and not _has_value(node):
                    raise KeyError(f"the weight {node.name}")
            nodes.extend([new for node in nodes for new in _unfused(node, nodes is not meta.graph_def.node)])
        for function in meta.graph_def.library.function:
            _rename_results(function)
    except (json_format.Error, ValueError, KeyError, TypeError, IndexError) as error:
        raise model.damaged(error) from None
    for stored in meta.signature_def.values():
        for side in (stored.inputs, stored.outputs):
            for key in [key for key in side if key.endswith(":0")]:  # early converters used the tensors' names
                side[key[:-2]].CopyFrom(side[key])
                del side[key]
    return meta.SerializeToString()


def _with_base64(stored: dict[str, Any]) -> dict[str, Any]:
    """Early converters wrote bytes as lists of numbers."""

    def encoded(value: Any) -> Any:
        is_bytes = isinstance(value, list) and value and isinstance(value[0], int)
        return (
            base64.b64encode(bytes(value)).decode()
            if is_bytes
            else list(map(encoded, value))
            if isinstance(value, list)
            else value
        )

    return stored | {"s": encoded(stored["s"])} if "s" in stored else stored


def _has_value(node: protos.NodeDef) -> bool:
    tensor = node.attr["value"].tensor
    is_empty = any(not dim.size for dim in tensor.tensor_shape.dim)
    return is_empty or any(field.name not in ("dtype", "tensor_shape") for field, _ in tensor.ListFields())


def _fill(node: protos.NodeDef, array: Array) -> None:
    """TF.js stores int64 as int32, and other floats as float32."""
    tensor = node.attr["value"].tensor
    tensor.Clear()
    tensor.dtype = node.attr["dtype"].type
    set_shape(tensor.tensor_shape, array.shape)
    if array.dtype == object:
        tensor.string_val.extend(array.flat)
    else:
        tensor.tensor_content = array.astype(dtypes.base_or_float(dtypes.from_number(tensor.dtype)).numpy).tobytes()


def _unfused(node: protos.NodeDef, in_function: bool) -> Iterator[protos.NodeDef]:
    """Turn a fused node into the last of its steps, and yield those before it."""
    if node.op not in (*_FUSED, "Prelu"):
        return
    given = [edge for edge in node.input if edge[0] != "^"]
    made: list[protos.NodeDef] = []

    def add(type: str, inputs: Iterable[str], attrs: Mapping[str, protos.AttrValue] | None = None) -> str:
        step = protos.NodeDef(
            name=f"{node.name}/{type}" + f"_{len(made)}" * any(each.op == type for each in made), op=type, input=inputs
        )
        step.attr["T"].type = node.attr["T"].type if "T" in node.attr else dtypes.FLOAT32.number
        for name, value in (attrs or {}).items():
            step.attr[name].CopyFrom(value)
        made.append(step)
        return f"{step.name}:{_RESULTS.get(type, 'output')}:0" if in_function else step.name

    steps, edge, rest = ["Prelu"], given[0], given[1:]
    if node.op in _FUSED:
        type, kept = _FUSED[node.op]
        edge, rest = add(type, given[:2], {name: node.attr[name] for name in kept if name in node.attr}), given[2:]
        steps = [each.decode() for each in node.attr["fused_ops"].list.s]
    for name in steps:
        if name == "BiasAdd":
            edge = add(
                name,
                [edge, rest.pop(0)],
                {"data_format": node.attr["data_format"]} if "data_format" in node.attr else {},
            )
        elif name == "Prelu":
            edge = add("Sub", [add("Relu", [edge]), add("Mul", [rest.pop(0), add("Relu", [add("Neg", [edge])])])])
        elif name in ("Relu", "Relu6", "Elu", "Sigmoid", "Tanh", "LeakyRelu"):
            edge = add(
                name,
                [edge],
                {"alpha": node.attr["leakyrelu_alpha"]}
                if name == "LeakyRelu" and "leakyrelu_alpha" in node.attr
                else {},
            )
        elif name != "NoOp":
            raise ValueError(f"{node.name} fuses {brief(name)}, which TF.js does not run")
    made[0].input.extend(each for each in node.input if each[0] == "^")
    if in_function:
        add("Identity", [edge])
    last = made.pop()
    last.name = node.name
    node.CopyFrom(last)
    yield from made


def _rename_results(function: protos.FunctionDef) -> None:
    """In a function an edge names its op's result, and the Identity in a fused op's place calls that `output`."""
    identities = {node.name for node in function.node_def if node.op == "Identity"}

    def renamed(edge: str) -> str:
        return f"{name}:output:0" if (name := edge.partition(":")[0]) in identities else edge

    for node in function.node_def:
        node.input[:] = map(renamed, list(node.input))
    function.ret.update({key: renamed(edge) for key, edge in function.ret.items()})
