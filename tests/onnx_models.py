"""Builders for the tests' ONNX files."""

import numpy as np
import onnx
from graphs import KERNEL
from onnx import TensorProto, helper, numpy_helper

NODES = [
    helper.make_node("MatMul", ["x", "w"], ["product"], "dense/MatMul"),
    helper.make_node("Relu", ["product"], ["y"], "dense/Relu"),
]
DENSE = NODES, {"x": [None, 3]}, {"y": [None, 4]}, {"w": KERNEL}


def described(name, shape, type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, type, shape)


def saved(nodes, inputs, outputs, weights, path="model.onnx", type=TensorProto.FLOAT, ir_version=10, opset=21):
    """Ports are shapes by name, and weights arrays or TensorProtos by name."""
    tensors = [w if isinstance(w, TensorProto) else numpy_helper.from_array(np.array(w), n) for n, w in weights.items()]
    ports = ([described(name, shape, type) for name, shape in side.items()] for side in (inputs, outputs))
    opsets = [helper.make_opsetid(*each) for each in (("", opset), ("com.microsoft", 1), ("mine", 1))]
    graph = helper.make_graph(nodes, "main", *ports, tensors)
    with open(path, "wb") as file:
        file.write(onnx.ModelProto(ir_version=ir_version, opset_import=opsets, graph=graph).SerializeToString())
    return path
