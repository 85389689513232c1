"""A Keras export, extracted, gives Keras's values in the programs that people hand it to."""

import cv2
import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
import tf2onnx
from graphs import v1
from keras import layers

import tfinspect

PICTURE = np.random.default_rng(0).random((1, 12, 12, 3), np.float32)


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """The path of the graph, and what Keras gives."""
    keras.utils.set_random_seed(0)
    x = keras.Input((12, 12, 3), name="x")
    stem = layers.Conv2D(4, 3, padding="same", activation="relu")(x)
    joined = layers.Add()([stem, layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(stem))])
    model = keras.Model(x, layers.Dense(3, "softmax")(layers.Flatten()(layers.MaxPool2D()(joined))))
    folder = tmp_path_factory.mktemp("frozen")
    model.export(folder / "export", verbose=False)
    tfinspect.load(folder / "export").extract(folder / "out.pb", {"y": "output_0"}, shapes={"x": PICTURE.shape})
    return folder / "out.pb", model(PICTURE)


def in_opencv(path):
    net = cv2.dnn.readNetFromTensorflow(str(path))
    net.setInput(PICTURE.transpose(0, 3, 1, 2))
    return net.forward()


def in_onnx(path):
    graph = v1.GraphDef.FromString(path.read_bytes())
    model, _ = tf2onnx.convert.from_graph_def(graph, input_names=["x:0"], output_names=["y:0"], opset=17)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x:0": PICTURE})[0]


def in_tflite(path):
    lite = tf.lite.Interpreter(model_content=v1.lite.TFLiteConverter.from_frozen_graph(path, ["x"], ["y"]).convert())
    lite.allocate_tensors()
    lite.set_tensor(lite.get_input_details()[0]["index"], PICTURE)
    lite.invoke()
    return lite.get_tensor(lite.get_output_details()[0]["index"])


@pytest.mark.parametrize("tool", [in_opencv, in_onnx, in_tflite])
def test_it_gives_the_values_of_keras(frozen, tool):
    path, wanted = frozen
    np.testing.assert_allclose(tool(path), wanted, rtol=1e-4)
