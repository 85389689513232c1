"""Reads or runs an ONNX file, in a process of its own. A request and its reply are one pickle each."""

import os
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfinspect.formats.onnx.records import OnnxGraph, OnnxNode, OnnxPort


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    name, arguments = pickle.load(sys.stdin.buffer)
    try:
        reply: object = True, _describe(*arguments) if name == "describe" else _run(*arguments)
    except Exception as error:  # each library has errors of its own
        reply = False, str(error)
    pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
    replies.flush()
    os._exit(0)


def _describe(path: str) -> OnnxGraph:
    import onnx

    graph = onnx.load(path, format="protobuf").graph
    weights = {each.name: each for each in graph.initializer}
    scales = {}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and len(node.input) == 3 and all(n in weights for n in node.input[1:]):
            scale, zero = (onnx.numpy_helper.to_array(weights[name]) for name in node.input[1:])
            if scale.size == 1:
                scales[node.output[0]] = (float(scale.item()), int(zero.item()), zero.dtype.name)
    return OnnxGraph(
        [_port(each) for each in graph.input if each.name not in weights],
        [_port(each) for each in graph.output],
        [OnnxNode(node.name, node.op_type, list(_reads(node)), list(filter(None, node.output))) for node in graph.node],
        {_dtype(each.data_type) for each in weights.values() if each.dims},
        scales,
    )


def _dtype(number: int) -> str:
    import onnx

    name = onnx.helper.tensor_dtype_to_np_dtype(number).name if number else "variant"
    return "string" if name == "object" else name


def _port(value: Any) -> OnnxPort:
    tensor = value.type.tensor_type
    shape = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    return OnnxPort(value.name, _dtype(tensor.elem_type), shape if tensor.HasField("shape") else None)


def _reads(node: Any) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)


def _run(path: str, feeds: Mapping[str, Any], fetches: Sequence[str]) -> list[Any]:
    """A value that is no array, such as a sequence, is None."""
    import numpy as np
    import onnx
    import onnxruntime

    model = onnx.load(path, format="protobuf")
    returned = {each.name for each in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in fetches if name not in returned)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    decode, encode = (np.vectorize(each, [object]) for each in (bytes.decode, str.encode))
    given = {name: decode(value) if value.dtype == object else value for name, value in feeds.items()}
    values = [each if isinstance(each, np.ndarray) else None for each in session.run(list(fetches), given)]
    return [encode(each) if each is not None and each.dtype == object else each for each in values]
