"""What is refused before Keras sees it, and what is not. No test here starts an export."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras import layers

from tfinspect import UnsafeLayerError
from tfinspect.formats.keras.judge import UserCode, judge, judge_training
from tfinspect.formats.keras.source import Source


@pytest.fixture(autouse=True)
def no_child(monkeypatch):
    start = subprocess.Popen

    def watched(command, *args, **keywords):
        assert "keras.worker" not in str(command)
        return start(command, *args, **keywords)

    monkeypatch.setattr(subprocess, "Popen", watched)


def stored(kind, module="keras.layers", registered=None, **settings):
    return {"class_name": kind, "module": module, "registered_name": registered, "config": settings}


def function(module, name):
    return {"class_name": "function", "module": module, "registered_name": "function", "config": name}


def write(layer, weights=b""):
    inner = stored("Sequential", "keras", name="inner", layers=[layer])
    with zipfile.ZipFile("model.keras", "w") as archive:
        archive.writestr("config.json", json.dumps(stored("Sequential", "keras", name="outer", layers=[inner])))
        archive.writestr("model.weights.h5", weights)
    return "model.keras"


UNSAFE = {
    "--allow-lambda": stored("Lambda", name="culprit", function=function("keras.ops", "abs")),
    "has a Lambda": stored("Dense", name="culprit", activation={"class_name": "__lambda__", "config": {}}),
    "--keras-code": stored("TimeDistributed", name="wrapper", layer=stored("Mine", None, "Mine", name="culprit")),
    "mine.Start": stored("Dense", name="culprit", kernel_initializer=stored("Start", "mine")),
    "mine.Dense": stored("Dense", "mine", name="culprit"),
    "as Other": stored("Dense", registered="Other", name="culprit"),
    "keras.utils.get_file": stored("Dense", name="culprit", activation=function("keras.utils", "get_file")),
    "function print": stored("Dense", name="culprit", bias_regularizer=function("builtins", "print")),
    "activation wiggle": stored("LSTM", name="culprit", recurrent_activation="wiggle"),
    "tf.io.read_file": stored("TFOpLambda", name="culprit", function="io.read_file"),
    "op ReadFile": stored("TensorFlowOpLayer", name="culprit", node_def={"op": "ReadFile"}),
    "SavedModel": stored("TFSMLayer", name="culprit", filepath="other"),
    "pickle": stored("TorchModuleWrapper", name="culprit"),
    "words.txt": stored("StringLookup", name="culprit", vocabulary="words.txt"),
}


@pytest.mark.parametrize("words", UNSAFE)
def test_what_names_code_or_a_file_is_refused_by_layer(run, words):
    path = write(UNSAFE[words])
    assert run("ls", path).fails(3, "model.keras", "'culprit'", words)
    checked = run("check", path, "--json")
    assert checked.status == 1
    assert [(each["rule"], each["op"]) for each in checked.json] == [("unsafe-layer", "culprit")]


def test_each_option_allows_only_its_own(run):
    Path("mine.py").write_text("class Dense: ...")
    for words in ("pickle", "words.txt", "mine.Start", "mine.Dense"):
        assert run("ls", write(UNSAFE[words]), "--allow-lambda", "--keras-code", "mine.py").fails(3, words)
    assert run("ls", write(UNSAFE["--allow-lambda"]), "--keras-code", "mine.py").fails(3, "--allow-lambda")
    assert run("check", "model.keras", "--ignore", "unsafe-layer").fails(3, "--allow-lambda")
    assert run("ls", "model.keras", "--keras-code", "absent.py").fails(2, "absent.py")


@pytest.mark.parametrize("way", ["external link", "external storage", "virtual dataset"])
def test_hdf5_that_leads_to_another_file_is_refused(run, way):
    with h5py.File("model.h5", "w") as file:
        group = file.create_group("layers/culprit/vars")
        if way == "external link":
            group["0"] = h5py.ExternalLink("other.h5", "/x")
        elif way == "external storage":
            group.create_dataset("0", (4,), "f4", external=[("other.bin", 0, 16)])
        else:
            layout = h5py.VirtualLayout((4,), "f4")
            layout[:] = h5py.VirtualSource("other.h5", "x", (4,))
            group.create_virtual_dataset("0", layout)
    assert run("weights", "model.h5").fails(3, "culprit", way)
    assert run("ls", write(stored("Dense"), Path("model.h5").read_bytes())).fails(3, "culprit", way)
    with h5py.File("model.h5", "a") as file:
        file.attrs["model_config"] = json.dumps(stored("Sequential", "keras"))
    assert run("ls", "model.h5").fails(3, "culprit", way)


def ordinary(k):
    """A model with many sorts of layer and setting, in either Keras."""
    x, text = k.Input((4, 8)), k.Input((1,), dtype="string")
    y = k.layers.Bidirectional(k.layers.LSTM(4, return_sequences=True, kernel_regularizer="l2"))(x)
    y = k.layers.RNN([k.layers.GRUCell(8)], return_sequences=True)(k.layers.MultiHeadAttention(2, 2)(y, y))
    y = k.layers.TimeDistributed(k.layers.Dense(8, "swish", kernel_constraint="non_neg"))(y)
    y = k.layers.Dense(8, k.layers.LeakyReLU(), kernel_initializer="he_normal", dtype="mixed_float16")(y)
    ops = keras.ops if k is keras else tf
    y = ops.reshape(ops.tanh(y[..., 1:] * 2 + 1), (-1, 28))
    return k.Model([x, text], [y, k.layers.TextVectorization(vocabulary=["a", "b"])(text)])


@pytest.mark.parametrize("k", [keras, tf_keras], ids=["keras3", "keras2"])
def test_ordinary_models_pass(k):
    stock = [k.applications.MobileNetV3Small((32, 32, 3), weights=None, include_top=False)] if k is keras else []
    for model in (ordinary(k), *stock):
        assert judge(json.loads(model.to_json()), Path("model"), False, UserCode([])) == []


def test_python_lists_every_layer_at_fault():
    with pytest.raises(UnsafeLayerError, match="allow_lambda=True") as caught:
        judge([stored("Lambda", name="a"), stored("Mine", name="b")], Path("model"), False, UserCode([]))
    assert [layer for layer, _ in caught.value.layers] == ["a", "b"]


@pytest.mark.parametrize("k", [keras, tf_keras], ids=["keras3", "keras2"])
def test_a_file_of_weights_says_so_and_is_listed(run, k):
    model = k.Sequential([k.Input((3,)), k.layers.Dense(2)])
    model.set_weights([np.arange(6.0).reshape(3, 2), np.ones(2)])
    model.save_weights(path := "model.weights.h5" if k is keras else "model.h5")
    assert run("ls", path).fails(3, "only weights")
    assert sorted(each["stats"]["mean"] for each in run("weights", path, "--stats", "--json").json) == [1, 2.5]
    assert run("weights", path, "--stats", "--save", "out.npz").status == 0
    assert sorted(each.tolist() for each in np.load("out.npz").values() if each.ndim == 2) == [[[0, 1], [2, 3], [4, 5]]]
    assert run("info", path, "--json").json["parameters"] == 8


def test_keras_3_gets_no_older_file_whose_meaning_it_would_change(run, monkeypatch):
    assert keras.activations.hard_sigmoid(tf.ones(())) != tf_keras.activations.hard_sigmoid(tf.ones(()))
    tf_keras.Sequential([tf_keras.layers.Dense(1, "hard_sigmoid", input_shape=(1,))]).save("old.h5")
    monkeypatch.setitem(sys.modules, "tf_keras", None)
    assert run("ls", "old.h5").fails(3, "hard_sigmoid", "pip install tf-keras")


def test_a_cut_file_says_so(run):
    keras.Sequential([keras.Input((3,)), layers.Dense(2)]).save("whole.h5")
    Path("cut.h5").write_bytes(cut := Path("whole.h5").read_bytes()[:3000])
    assert run("ls", "cut.h5").fails(3, "cut.h5", "truncated")
    assert run("ls", write(stored("Dense"), cut)).fails(3, "model.keras", "truncated")


@pytest.mark.parametrize("kind", ["TensorShape", "__tuple__", "__numpy__", "TypeSpec"])
def test_a_data_class_that_names_a_module_is_no_data(run, kind):
    assert run("ls", write(stored(kind, "mine", name="culprit"))).fails(3, f"mine.{kind}")


def test_a_cell_wrapper_stores_a_lambda_too(run):
    module = "keras.src.layers.rnn.cell_wrappers"
    wrapper = stored("ResidualWrapper", module, name="culprit", residual_fn=["AAAA"], residual_fn_type="lambda")
    assert run("ls", write(wrapper)).fails(3, "culprit", "--allow-lambda")


@pytest.mark.parametrize("k", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("path", ["model.keras", "model.h5"])
def test_only_the_users_own_training_code_is_reported(k, path):
    def unsafe(**setup):
        model = k.Sequential([k.Input((3,)), k.layers.Dense(2)])
        model.compile(**setup)
        model.save(path)
        source = Source(Path(path), Path(path), "zip" if path.endswith("keras") else "hdf5")
        return " ".join(message for _, message in judge_training(source.training, False, UserCode([])))

    class Mine(k.metrics.MeanSquaredError):
        pass

    rate = k.optimizers.schedules.CosineDecay(0.1, 10)
    metrics = ["acc", k.metrics.AUC(), k.metrics.categorical_accuracy, k.losses.mean_absolute_error]
    for optimizer in ("rmsprop", k.optimizers.AdamW(rate), k.mixed_precision.LossScaleOptimizer(k.optimizers.SGD())):
        for loss in ("mse", k.losses.Huber(), k.losses.binary_crossentropy):
            assert unsafe(optimizer=optimizer, loss=loss, metrics=metrics) == ""
    assert "Mine" in unsafe(loss="mse", metrics=[Mine()])
