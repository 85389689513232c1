"""Keras files against the Keras that wrote them. Each export takes seconds, so each model serves several purposes."""

import runpy
import shutil
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras import layers

import tfinspect
from tfinspect.base import cache

CODE = """
import keras

class Triple(keras.layers.Layer):
    def call(self, x):
        return 3 * x
"""


def test_keras_3(run, monkeypatch):
    keras.utils.set_random_seed(0)
    Path("mine.py").write_text(CODE)
    inputs = {"x": keras.Input((2, 3), name="x"), "word": keras.Input((1,), dtype="string", name="word")}
    y = keras.Sequential([layers.GRU(4, name="memory"), layers.Dense(2, name="dense")], name="block")(inputs["x"])
    y = layers.Lambda(lambda x: x + 1, name="plus")(runpy.run_path("mine.py")["Triple"](name="triple")(y))
    model = keras.Model(inputs, {"y": y, "id": layers.StringLookup(vocabulary=["a", "b"], name="ids")(inputs["word"])})
    model.compile("adam", {"y": lambda a, b: a - b})
    model.save("model.keras")
    x = np.random.default_rng(0).random((1, 2, 3), "f4")
    wanted = model({"x": tf.constant(x), "word": tf.constant([["b"]])})
    options = ("--allow-lambda", "--keras-code", "mine.py")

    with tfinspect.load("model.keras", allow_lambda=True, keras_code=["mine.py"]) as opened:
        info = opened.info()
        assert (info.kind, info.path, info.checkpoint) == ("keras", "model.keras", "model.keras")
        assert info.signature == "serving_default"
        kinds = {layer.name: layer.kind for layer in opened.layers()}
        assert kinds == {"block": "Sequential", "triple": "Triple", "plus": "Lambda", "ids": "StringLookup"}
        assert opened.layer("block/memory").kind == "GRU"

    with monkeypatch.context() as patch:  # from here on the export is cached, whatever the file's name
        patch.setattr("tfinspect.formats.keras.export._run_child", pytest.fail)
        shutil.copy("model.keras", "copy.bin")
        np.save("x.npy", x)
        got = run("eval", "copy.bin", "y", "id", "-f", "x=@x.npy", "-f", 'word=[["b"]]', "--json", *options).values
        np.testing.assert_allclose(got[0], wanted["y"], rtol=1e-5)
        assert got[1] == wanted["id"].numpy().tolist()
        assert run("diff", "model.keras", "copy.bin", "--json", *options).json == []
        assert run("check", "model.keras", *options).status == 0
        assert run("weights", "model.keras", *options, "--save", "weights.npz").status == 0
        Path("mine.npz").symlink_to("mine.py")
        assert run("weights", "model.keras", *options, "--save", "mine.npz").fails(2, "never changes")
        assert run("ls", "copy.bin", *options[1:]).fails(3, "plus", "--allow-lambda")
        assert run("ls", "copy.bin", options[0]).fails(3, "Triple", "--keras-code")


def test_a_folder_opens_and_a_damaged_export_is_made_again(run):
    model = keras.Sequential([keras.Input((3,), name="x"), layers.Dense(2)])
    model.save("model.keras")
    zipfile.ZipFile("model.keras").extractall("folder")
    assert run("extract", "folder", "-o", "frozen.pb").status == 0
    data = max(cache.folder().glob("keras-*/variables/*.data-*"), key=lambda path: path.stat().st_mtime)
    data.write_bytes(bytes(data.stat().st_size))
    for path in ("folder", "frozen.pb"):
        got = run("eval", path, "-f", "x=[[1,2,3]]", "--json").values
        np.testing.assert_allclose(got[0], model(np.array([[1.0, 2, 3]])), rtol=1e-5)


def test_keras_2_needs_its_extra(run, monkeypatch):
    x = tf_keras.Input((3, 1), name="x")
    y = tf.tanh(tf_keras.layers.LocallyConnected1D(2, 2, name="local")(x))
    model = tf_keras.Model(x, tf_keras.layers.MultiHeadAttention(1, 2)(y, y))  # it names initialisers by their aliases
    model.save("old.h5")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "tf_keras", None)  # as if it were not installed
        assert run("ls", "old.h5").fails(3, "old.h5", "pip install tf-keras")
    got = run("eval", "old.h5", "-f", "x=ones", "--json").values
    np.testing.assert_allclose(got[0], model(np.ones((1, 3, 1))), rtol=1e-5)
    assert run("summary", "old.h5", "--json").json[0]["kind"] == "LocallyConnected1D"
