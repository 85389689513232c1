"""TF.js models, written here as its converter writes them, against TensorFlow and Keras."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from google.protobuf.json_format import MessageToDict
from graphs import graph_def, node, placeholder

import tfinspect

X = np.random.default_rng(0).normal(size=(1, 4, 4, 2)).astype("f4")


def written(topology, weights, stored="float32"):
    """The weights are in two shards, which part within one of them."""
    entries, data = [], b""
    for name, array in weights.items():
        entries.append({"name": name, "shape": array.shape, "dtype": "float32"})
        if stored != "float32":
            entries[-1]["quantization"] = {"dtype": stored, "scale": 0.25, "min": -2}
        data += ((array + 2) * 4 if stored[0] == "u" else array).astype(stored).tobytes()
    Path("web").mkdir()
    for name, part in (("a.bin", data[: len(data) // 2 + 1]), ("b.bin", data[len(data) // 2 + 1 :])):
        Path("web", name).write_bytes(part)
    manifest = [{"paths": ["a.bin", "b.bin"], "weights": entries}]
    Path("web/model.json").write_text(json.dumps({"modelTopology": topology, "weightsManifest": manifest}))
    return "web"


def fused(type="_FusedConv2D", stored="float32"):
    rng, shapes = (
        np.random.default_rng(1),
        {"kernel": (2, 2, 2, 1 if "Depth" in type else 2), "bias": (2,), "alpha": (2,)},
    )
    weights = {name: rng.integers(-8, 8, shape).astype("f4") / 4 for name, shape in shapes.items()}
    convolve = tf.nn.depthwise_conv2d if "Depth" in type else tf.nn.conv2d

    def build():
        constants = [tf.constant(array, name=name) for name, array in weights.items()]
        convolve(placeholder(X.shape), constants[0], [1, 1, 1, 1], "SAME", name="y")

    graph = graph_def(build)
    for name in weights:
        node(graph, name).attr["value"].tensor.ClearField("tensor_content")
    last = node(graph, "y")
    last.op, last.input[:] = type, ["x", *weights]
    last.attr["fused_ops"].list.s.extend([b"BiasAdd", b"Prelu"])
    summed = convolve(X, weights["kernel"], [1, 1, 1, 1], "SAME") + weights["bias"]
    return written(MessageToDict(graph), weights, stored), np.where(summed > 0, summed, summed * weights["alpha"])


@pytest.mark.parametrize(("type", "stored"), [("_FusedConv2D", "uint8"), ("FusedDepthwiseConv2dNative", "float16")])
def test_fused_ops_and_quantized_weights(type, stored):
    path, wanted = fused(type, stored)
    with tfinspect.load(path) as model:
        assert model.kind == "tfjs"
        np.testing.assert_allclose(model.eval("y", {"x": X}), wanted, atol=1e-5)


def test_a_shard_that_is_short_missing_or_outside(run):
    path, _ = fused()
    Path("web/b.bin").write_bytes(b"1")
    assert run("ls", path).fails(3, "b.bin", "too short")
    Path("web/b.bin").rename("b.bin")
    assert run("ls", path).fails(3, "b.bin", "missing")
    Path("web/model.json").write_text(Path("web/model.json").read_text().replace("b.bin", "../b.bin"))
    assert run("ls", path).fails(3, "outside its folder")


def test_a_layers_model_takes_its_weights_by_name():
    inner = tf_keras.Sequential([tf_keras.layers.BatchNormalization(), tf_keras.layers.Dense(2)])
    model = tf_keras.Sequential([tf_keras.Input(X.shape[1:], name="x"), tf_keras.layers.Dense(2), inner])
    for number, weight in enumerate(model.weights):
        weight.assign(np.random.default_rng(number).random(weight.shape))
    weights = {weight.name.removesuffix(":0"): weight.numpy() for weight in reversed(model.weights)}
    with tfinspect.load(written({"model_config": json.loads(model.to_json())}, weights)) as opened:
        np.testing.assert_allclose(opened.eval(None, {"x": X})[0], model(X), atol=1e-5)
