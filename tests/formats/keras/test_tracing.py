"""Keras files that `model.export()` does not take, or gets wrong. Keras's own values are the oracle."""

import json
import runpy
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import tfinspect

CODE = """
import keras

class Net(keras.Model):
    def __init__(self, **named):
        super().__init__(**named)
        self.seeds = keras.random.SeedGenerator(1)
    def call(self, x):
        return x * 3
"""


def edited_h5(model, edit=None, **attrs):
    model.save("model.h5")
    with h5py.File("model.h5", "r+") as file:
        config = json.loads(file.attrs["model_config"])
        edit and edit(config["config"]["layers"][-1], file)
        file.attrs.update(model_config=json.dumps(config), **attrs)
    return "model.h5"


def test_odd_inputs_and_nested_outputs():
    a, b = keras.Input((1,), batch_size=2, name="b"), keras.Input((1,), batch_size=2, name="a")
    age, scale = keras.Input((1,), batch_size=2, name="user age"), keras.Input(batch_shape=(), name="scale")
    model = keras.Model({"a": a, "b": b, "user age": age, "scale": scale}, {"both": [a - b, age * scale], "one": a + 1})
    model.save("model.keras")
    feeds = {"a": [[5.0], [6]], "b": [[1.0], [3]], "user age": [[2.0], [4]], "scale": 10.0}
    with tfinspect.load("model.keras") as opened:
        assert [port.key for port in opened.io().outputs] == ["both_0", "both_1", "one"]
        assert opened.io().inputs[0].shape == (2, 1)
        np.testing.assert_array_equal(opened.eval(None, feeds), [[[4], [3]], [[20], [40]], [[6], [7]]])
        assert opened.layers()


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_dict_key_and_the_inputs_own_name_both_feed_it(library):
    first, second = library.Input((1,), name="p"), library.Input((1,), name="q")
    library.Model({"z": first, "y": second}, library.layers.Subtract()([first, second])).save("model.keras")
    with tfinspect.load("model.keras") as opened:
        assert [opened.eval(None, {a: [[5]], b: [[1]]})[0].item() for a, b in ("zy", "pq")] == [4, 4]


def test_a_subclass_that_was_never_built_takes_a_shape(run):
    Path("net.py").write_text(CODE)
    runpy.run_path("net.py")["Net"]().save("model.keras")
    command = ("eval", "model.keras", "--keras-code", "net.py", "--fill", "ones", "--json")
    assert run(*command).fails(3, "--shape x=")
    assert run(*command, "--shape", "x=1,2").values == [[[3, 3]]]


def test_theano_convolves_and_tensorflows_initialisers_are_skipped():
    layer = tf_keras.layers.Conv1D(1, 2, use_bias=False, kernel_initializer=tf.random_normal_initializer())
    model = tf_keras.Sequential([tf_keras.Input((2, 1), name="x"), layer])
    layer.kernel.assign([[[1]], [[10]]])
    with tfinspect.load(edited_h5(model, backend="theano")) as opened:
        assert opened.eval(None, {"x": [[[1], [2]]]})[0].item() == np.convolve([1, 2], [1, 10], "valid").item()


def test_a_cudnn_lstm_runs_on_the_cpu():
    def for_cudnn(stored, file):
        """cuDNN has two biases, and each gate's matrices transposed."""
        stored["class_name"] = "CuDNNLSTM"
        for key in ("activation", "recurrent_activation"):
            del stored["config"][key]
        group = file["model_weights/lstm"]
        kernel, recurrent, bias = (group[name][()] for name in group.attrs["weight_names"])
        arrays = [
            np.hstack([gate.T for gate in np.hsplit(kernel, 4)]),
            np.hstack([gate.T for gate in np.hsplit(recurrent, 4)]),
            np.tile(bias / 2, 2),
        ]
        for name, array in zip(group.attrs["weight_names"], arrays, strict=True):
            del group[name]
            group[name] = array

    model = tf_keras.Sequential([tf_keras.Input((3, 2), name="x"), tf_keras.layers.LSTM(2, name="lstm")])
    x = np.random.default_rng(0).random((1, 3, 2), "f4")
    with tfinspect.load(edited_h5(model, for_cudnn)) as opened:
        np.testing.assert_allclose(opened.eval(None, {"x": x})[0], model(x), atol=1e-6)


def test_the_weights_of_a_file_that_cannot_run(run):
    layers = [keras.Input((3,)), keras.layers.Dense(2), keras.layers.Lambda(lambda x: x + 1)]
    keras.Sequential(layers).save("lambda.keras")
    old = edited_h5(tf_keras.Sequential([tf_keras.layers.Dense(2, input_shape=(3,))]), keras_version="1.2.2")
    for path, cause in (("lambda.keras", "Lambda"), (old, "Keras 1")):
        assert sorted(row["shape"] for row in run("weights", path, "--json").json) == [[2], [3, 2]]
        assert run("ls", path).fails(3, cause)


def test_two_files_of_weights(run):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    model.save_weights("a.weights.h5")
    model.layers[0].kernel.assign(model.layers[0].kernel * 3)
    model.save_weights("b.weights.h5")
    assert [row["relative"] for row in run("diff", "a.weights.h5", "b.weights.h5", "--json").json] == [pytest.approx(2)]
    assert run("diff", "a.weights.h5", "a.weights.h5").status == 0
