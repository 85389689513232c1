"""Builds the benchmark's models into a folder: python benchmarks/models.py FOLDER

The weights are random, as speed does not depend on their values.
"""

import gzip
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from PIL import Image
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfinspect


def chain(length: int) -> Any:
    graph = tf.compat.v1.GraphDef()
    graph.versions.producer = tf.version.GRAPH_DEF_VERSION
    first = graph.node.add(name="x", op="Placeholder")
    first.attr["dtype"].type = tf.float32.as_datatype_enum
    first.attr["shape"].shape.CopyFrom(tf.TensorShape([None, 8]).as_proto())
    for number in range(1, length):
        kind = ("Relu", "Neg", "AddV2")[number % 3]
        inputs = [graph.node[-1].name] + ["x"] * (kind == "AddV2")
        node = graph.node.add(name=f"block{number // 100}/{kind}_{number}", op=kind, input=inputs)
        node.attr["T"].type = tf.float32.as_datatype_enum
    return graph


def _content(node: Any) -> bytes:
    return bytes(node.attr["value"].tensor.tensor_content) if node.op == "Const" else b""


def resnet(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    model = keras.applications.ResNet50(weights=None, input_tensor=keras.Input((224, 224, 3), name="x"))
    spec = tf.TensorSpec([None, 224, 224, 3], tf.float32, "x")
    model.export(folder / "resnet", input_signature=[spec], verbose=False)
    model.save(folder / "resnet.keras")
    (folder / "resnet.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "resnet")).convert())
    traced = tf.function(lambda x: model(x, training=False)).get_concrete_function(spec)
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    (folder / "resnet.pb").write_bytes(graph.SerializeToString())
    np.save(folder / "x.npy", np.random.default_rng(0).random((1, 224, 224, 3), np.float32))
    np.save(folder / "x32.npy", np.random.default_rng(0).random((32, 224, 224, 3), np.float32))
    np.save(folder / "x8.npy", np.random.default_rng(0).random((8, 224, 224, 3), np.float32))
    first = next(node for node in graph.node if len(_content(node)) == 7 * 7 * 3 * 64 * 4).attr["value"].tensor
    first.tensor_content = (np.frombuffer(first.tensor_content, np.float32) * np.float32(1.01)).tobytes()
    (folder / "resnet_changed.pb").write_bytes(graph.SerializeToString())
    for node in graph.node:  # the same ops, with each weight ten times as large
        if node.op == "Const" and len((tensor := node.attr["value"].tensor).tensor_content) > 100_000:
            tensor.tensor_content *= 10
            tensor.tensor_shape.dim[-1].size *= 10
    (folder / "resnet_1gb.pb").write_bytes(graph.SerializeToString())


def small(folder: Path) -> None:
    """A small classifier in three formats, and 5,000 JPEGs in ten classes for it."""
    layers = [
        keras.layers.Conv2D(8, 3, 2, activation="relu"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(10),
    ]
    model = keras.Sequential([keras.Input((96, 96, 3), name="x"), *layers])
    model.export(folder / "small", verbose=False)
    with tfinspect.load(folder / "small") as opened:
        for suffix in ("tflite", "onnx"):
            opened.extract(folder / f"small.{suffix}")
    rng = np.random.default_rng(0)
    np.save(folder / "x96.npy", rng.random((1, 96, 96, 3), np.float32))
    for number in range(5000):
        (path := folder / "pictures" / str(number % 10) / f"{number}.jpg").parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (15, 20, 3), np.uint8)).resize((320, 240)).save(path)


def embeddings(folder: Path, rows: int) -> None:
    """Three variables, each of `rows` times 4 kB."""
    module = tf.Module()
    module.parts = [tf.Variable(tf.random.uniform((rows, 1000)), name=f"part{number}") for number in range(3)]
    look_up = tf.function(lambda ids: {"total": tf.add_n([tf.gather(part, ids) for part in module.parts])})
    tf.saved_model.save(module, str(folder), look_up.get_concrete_function(tf.TensorSpec([None], tf.int32)))


def oversized(folder: Path) -> None:
    """Each is just past one limit."""
    binary, text = chain(1000).SerializeToString(), text_format.MessageToString(chain(1000)).encode()
    (folder / "too_many.pb").write_bytes(binary * 2100)
    (folder / "too_many.pbtxt").write_bytes(text * 2100)
    (folder / "too_many.pbtxt.gz").write_bytes(gzip.compress(text * 100, 1) * 21)
    zeros = tf.compat.v1.GraphDef()
    zeros.node.add(name="zeros", op="Const").attr["value"].tensor.tensor_content = bytes(100 << 20)
    (folder / "too_large.pb.gz").write_bytes(gzip.compress(zeros.SerializeToString()) * 21)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for length in (10_000, 100_000):
        (folder / f"chain_{length}.pb").write_bytes(chain(length).SerializeToString())
    (folder / "text_20mb.pbtxt").write_text(text_format.MessageToString(chain(133_000)))
    oversized(folder)
    resnet(folder)
    small(folder)
    embeddings(folder / "variables_1gb", 84_000)
    embeddings(folder / "huge", 200_000)
    (folder / "done").touch()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
