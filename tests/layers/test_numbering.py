"""Layers keep Keras's names where an export has numbered every scope."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import saved_v2

import tfinspect


def exported(model_name, names, openings):
    """Each layer adds its own weight. Its scope is opened as often as by a release of Keras, which is once or twice."""

    def scope(name):
        for _ in range(openings - 1):
            with tf.name_scope(name):
                pass
        return tf.name_scope(name)

    def compute(module, x):
        with scope(model_name):
            for name in names:
                with scope(name):
                    x = x + module.weights[name]
        return x

    weights = {name: tf.Variable([10.0**n], name=f"{name}/bias") for n, name in enumerate(dict.fromkeys(names))}
    return saved_v2(compute, weights=weights)


@pytest.mark.parametrize(
    ("model_name", "names", "openings"),
    [
        ("net", ["dense", "dense_1", "dense_2", "head"], 2),
        ("functional_3", ["dense_2", "dense_1", "dense"], 2),
        ("sequential_1", ["dense_2", "dense_3"], 1),
        ("sequential_1", ["conv2d_1", "dense_1"], 1),
    ],
)
def test_a_name_gives_the_value_of_its_own_layer(model_name, names, openings):
    with tfinspect.load(exported(model_name, names, openings)) as model:
        assert [layer.name for layer in model.layers()] == names
        assert [value[0] for value in model.eval(names, {"x": [0]})] == [1, 11, 111, 1111][: len(names)]


def test_a_second_call_and_a_scope_as_it_is_stored():
    with tfinspect.load(exported("net", ["dense", "dense_1", "dense"], 2)) as model:
        assert [layer.name for layer in model.layers()] == ["dense", "dense_1", "dense@1"]
        assert [value[0] for value in model.eval(["dense@1", "dense_1_2"], {"x": [0]})] == [12, 11]


def test_a_frozen_graph_without_other_marks_of_keras():
    with tfinspect.load(exported("net", ["dense", "dense_1"], 2)) as model:
        model.extract("frozen.pb")
    with tfinspect.load("frozen.pb") as model:
        assert [value[0] for value in model.eval(["dense", "dense_1"], {"x": [0]})] == [1, 11]


def test_the_installed_keras_with_its_default_names():
    keras.backend.clear_session()
    network = keras.Sequential([keras.Input((2,), name="x"), *(keras.layers.Dense(size) for size in (3, 4, 5))])
    network.export("exported", verbose=False)
    with tfinspect.load("exported") as model:
        value = np.ones((1, 2), np.float32)
        for layer in network.layers:
            value = layer(value)
            np.testing.assert_allclose(model.eval(layer.name, fill="ones"), value, rtol=1e-5, atol=1e-6)
