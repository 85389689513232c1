"""Real conversions of one small network: faithful ones, and ones with a layer spoiled."""

import math
import re
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from graphs import keras_scope_number, v1
from keras import layers
from lite import converted
from tensorflow.lite.tools import flatbuffer_utils

import tfinspect
from tfinspect.compare.conversion import noise
from tfinspect.compare.conversion.candidates import ConvertedValue

PICTURE = np.random.default_rng(0).random((1, 8, 8, 3), np.float32)
FEEDS = {"x": PICTURE}


def network():
    keras.utils.set_random_seed(0)
    x = keras.Input((8, 8, 3), name="x")
    biased = {"bias_initializer": keras.initializers.RandomNormal(stddev=0.1), "padding": "same"}
    first = layers.ReLU(name="act")(
        layers.BatchNormalization(name="norm")(layers.Conv2D(4, 3, name="first", **biased)(x))
    )
    second = layers.Conv2D(4, 3, activation="relu", name="second", **biased)(first)
    third = layers.Conv2D(4, 3, name="third", **biased)(second)
    return keras.Model(x, layers.Dense(3, name="head", bias_initializer="ones")(layers.Flatten()(third)))


def to_lite(folder, path, quantized=False):
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder))
    if quantized:
        converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: [[PICTURE]]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    path.write_bytes(converter.convert())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with `sound` and `spoiled`, each as an export, a .tflite, an _int8.tflite and an .onnx."""
    folder, model = tmp_path_factory.mktemp("conversions"), network()
    for name in ("sound", "spoiled"):
        model.export(folder / name, verbose=False)
        to_lite(folder / name, folder / f"{name}.tflite")
        to_lite(folder / name, folder / f"{name}_int8.tflite", quantized=True)
        tfinspect.load(folder / name).extract(folder / f"{name}.pb", verify=False, fold=False)
        graph = v1.GraphDef.FromString((folder / f"{name}.pb").read_bytes())
        ends = {"input_names": ["x:0"], "output_names": ["output_0:0"], "inputs_as_nchw": ["x:0"] * (name == "sound")}
        tf2onnx.convert.from_graph_def(graph, **ends, output_path=str(folder / f"{name}.onnx"))
        kernel = model.get_layer("second").kernel
        kernel.assign(kernel.numpy()[..., ::-1])
    return folder


@pytest.fixture(scope="module")
def original(made):
    with tfinspect.load(made / "sound") as model:
        yield model


@pytest.mark.parametrize("other", ["sound.tflite", "sound.onnx"])
def test_a_faithful_conversion_never_parts(made, original, other):
    found = original.diff(made / other, FEEDS, values=True)
    assert found == [] and min(pair.snr_db for pair in found.conversion.pairs) > 100
    assert {pair.layer for pair in found.conversion.pairs} >= {"act", "second", "third", "head"}


@pytest.mark.parametrize("other", ["spoiled.tflite", "spoiled_int8.tflite", "spoiled.onnx"])
def test_the_spoiled_layer_is_named(made, original, other):
    found = original.diff(made / other, FEEDS, values=True, min_snr=20)
    assert (found[0].layer, found.conversion.fall.pair.layer, found[-1].output) == ("second", "second", "output_0")


def test_the_measures_are_those_of_the_two_runtimes(made, original):
    lite = tf.lite.Interpreter(str(made / "sound_int8.tflite"))
    lite.allocate_tensors()
    [given], [result] = lite.get_input_details(), lite.get_output_details()
    scale, zero = given["quantization"]
    lite.set_tensor(given["index"], np.clip(np.round(PICTURE / scale) + zero, -128, 127).astype(np.int8))
    lite.invoke()
    scale, zero = result["quantization"]
    theirs, ours = (lite.get_tensor(result["index"]).astype(float) - zero) * scale, network()(PICTURE).numpy()
    last = original.diff(made / "sound_int8.tflite", FEEDS, values=True).conversion.pairs[-1]
    assert last.step == scale and np.abs(last.arrays[1] - theirs).max() <= scale * 1.01  # kernels round differently
    noise = ours - last.arrays[1]
    assert last.snr_db == pytest.approx(10 * math.log10((ours**2).sum() / (noise**2).sum()), abs=0.01)
    assert last.max_error == pytest.approx(np.abs(noise).max(), rel=1e-3)


def test_the_ratio_or_a_tolerance_decides(made, original):
    standards = [{}, {"min_snr": 20}, {"atol": 0.1}, {"atol": 1e-6}]
    verdicts = [bool(original.diff(made / "sound_int8.tflite", FEEDS, values=True, **each)) for each in standards]
    assert verdicts == [True, False, False, True]


@pytest.mark.parametrize(("factor", "remark"), [(1000, "all zeros"), (0.01, "mostly clipped")])
def test_a_wrong_range_is_pointed_out(made, run, factor, remark):
    model = flatbuffer_utils.read_model(str(made / "sound_int8.tflite"))
    [tensor] = [
        each
        for each in model.subgraphs[0].tensors
        if re.search(f"second{keras_scope_number()}/Relu".encode(), each.name) and list(each.shape) == [1, 8, 8, 4]
    ]
    tensor.quantization.scale = tensor.quantization.scale * factor
    reader = next(op for op in model.subgraphs[0].operators if model.subgraphs[0].tensors[op.inputs[0]] is tensor)
    bias = model.subgraphs[0].tensors[reader.inputs[2]].quantization
    bias.scale = bias.scale * factor
    flatbuffer_utils.write_model(model, "ranged.tflite")
    np.save("x.npy", PICTURE)
    done = run("diff", made / "sound.tflite", "ranged.tflite", "--values", "-f", "x=@x.npy", "--format", "table")
    assert done.status == 1 and "The error shows in the layer second" in done.out and remark in done.out


def test_json_rows(made, run):
    done = run("diff", made / "sound.pb", made / "spoiled.tflite", "--values", "--fill", "random", "--json")
    assert (done.status, done.json[0]["kind"]) == (1, "value")
    assert re.fullmatch(f"second{keras_scope_number()}", done.json[0]["layer"])
    assert {"other", "max_error", "snr_db", "cosine"} <= done.json[0].keys() and "no match" in done.err


@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
def test_a_conversion_may_come_first(made, suffix):
    with tfinspect.load(made / f"spoiled.{suffix}") as model:
        found = model.diff(made / "sound", {model.io().inputs[0].name: PICTURE}, values=True)
    assert found.conversion.fall.pair.other.endswith(f"second{keras_scope_number()}/Relu:0")


def test_what_is_refused(made, run, monkeypatch):
    values = ("--values", "--fill", "ones")
    assert run("diff", made / "sound", made / "sound.tflite").fails(2, "--values")
    assert run("diff", made / "sound", made / "spoiled", "--min-snr", "3").fails(2, "--min-snr")
    (made / "cut.onnx").write_bytes((made / "sound.onnx").read_bytes()[:900])
    assert run("diff", made / "sound", made / "cut.onnx", *values).fails(3, "truncated")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert run("diff", made / "sound", made / "sound.onnx", *values).fails(3, "pip install onnx onnxruntime")


CHAIN = [ConvertedValue(name, [], [before]) for before, name in zip("xabc", "abcd", strict=True)]


@pytest.mark.parametrize(
    ("ratios", "dropped"),
    [((140, 3, 5, 130), {"b", "c"}), ((140, 3, 5, 30), set()), ((140, 3, 135, 2), {"b"})],
)
def test_an_error_that_is_not_handed_on_is_no_difference(ratios, dropped):
    assert noise.contradicted(CHAIN, dict(zip("abcd", ratios, strict=True)), ["d"], 100) == dropped


def test_the_price_of_eight_bits_is_no_fall():
    assert noise.greatest_fall(CHAIN, dict(zip("abcd", (45, 41, 12, 9), strict=True)), "abcd", 40) == ("c", 41)


def test_hashed_ids_must_be_equal_to_the_last_bit(run):
    spec = tf.TensorSpec([1], tf.int64, "x")
    for name, offset in (("a", 0), ("b", 1)):
        converted(name, serving_default=(lambda x, offset=offset: {"id": x + (2**60 + offset)}, spec))
    assert [run("diff", "a.saved", other, "--values", "-f", "x=[0]").status for other in "ab"] == [0, 1]
