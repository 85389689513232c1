"""Layers whose names mislead: each gives its own value, or is refused."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from programs.keras_models import save

import tfinspect

X = np.array([[1, -2, 3]], "f4")


def chain(library, *layers, shape=(3,), name="net"):
    """A model, and the value after each layer."""
    values = [library.Input(shape, name="x")]
    for layer in layers:
        values.append(layer(values[-1]))
    model = library.Model(values[0], values[-1], name=name)
    for weight in model.weights:
        weight.assign(np.random.default_rng(weight.shape[0]).uniform(-1, 1, weight.shape).astype("f4"))
    return model, library.Model(values[0], values[1:])(X.reshape(1, *shape))


def value(path, name):
    with tfinspect.load(path) as model:
        return model.eval([name], {model.io().inputs[0].name: X.reshape(1, *model.io().inputs[0].shape[1:])})


@pytest.mark.parametrize("library", [keras, tf_keras])
@pytest.mark.parametrize("format", ["export", "pb"])
def test_a_shared_layer_and_the_next(library, format):
    shared, following = (library.layers.Dense(3, name=name) for name in ("dense", "dense_1"))
    model, truths = chain(library, shared, shared, following)
    path = save(model, format, "model")
    for name, truth in zip(("dense", "dense@1", "dense_1"), truths, strict=True):
        np.testing.assert_allclose(value(path, name)[0], truth, atol=1e-5)


def test_names_that_end_in_numbers_stay():
    model, truths = chain(keras, *(keras.layers.Dense(3, name=name) for name in ("a_1", "a_1_1")), name="net_1")
    np.testing.assert_allclose(value(save(model, "pb", "model"), "a_1")[0], truths[0], atol=1e-5)


def test_a_keras_file_knows_layers_without_ops_and_the_order_of_outputs():
    x = keras.Input((3, 1), name="x")
    steps = keras.layers.LSTM(2, return_state=True, name="lstm")(keras.layers.Dropout(0.5, name="inner")(x))
    model = keras.Model(x, keras.Sequential([keras.layers.Dense(2, name="inner")])(steps[2]))
    path = save(model, "keras", "model.keras")
    np.testing.assert_allclose(value(path, "lstm"), keras.Model(x, steps)(X[..., None]), atol=1e-5)
    np.testing.assert_array_equal(value(path, "inner")[0], X[..., None])


def test_fused_layers_are_one_row_and_only_the_last_has_a_value(run):
    layers = keras.layers.Dense(3, name="fc"), keras.layers.ReLU(name="act"), keras.layers.Dense(2, name="head")
    model, truths = chain(keras, *layers)
    path = save(model, "tflite", "model.tflite")
    assert run("eval", path, "fc", "--fill", "ones").fails(2, "fused")
    assert "fc + act" in run("summary", path, "--format", "table").out
    for name, truth in zip(("act", "head"), truths[1:], strict=True):
        np.testing.assert_allclose(value(path, name)[0], truth, atol=1e-5)


def test_a_bias_that_the_converter_has_moved_or_renamed(run):
    model, truths = chain(keras, keras.layers.Dense(3, name="fc"), keras.layers.Dense(2, name="head"), shape=(1, 3))
    Path("model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    np.testing.assert_allclose(value("model.tflite", "head")[0], truths[1], atol=1e-5)
