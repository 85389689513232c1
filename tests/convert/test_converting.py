"""What `extract` converts gives TensorFlow's values in the real runtimes, and what it refuses is not written."""

import shlex
from pathlib import Path

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from graphs import SAMPLES, saved_v2
from lite import in_litert, interpreter

RNG = np.random.default_rng(0)
FIRST, SECOND, ROWS = (RNG.normal(size=shape).astype("f4") for shape in ((64, 32), (32, 40), (50, 64)))
SPEC = tf.TensorSpec((None, 64), name="x")
DIGITS = ("--data", f"{SAMPLES}/digits.npz:images", "--truth", f"{SAMPLES}/digits.npz:labels")


def network(_, x):
    return {"y": tf.nn.relu(x @ FIRST, "hidden") @ SECOND}


@pytest.mark.parametrize(
    ("words", "dtype", "error"),
    [((), "float32", 1e-5), (("--quantize", "float16"), "float16", 1e-3), (("--quantize", "weights"), "int8", 0.03)],
)
def test_tflite(run, words, dtype, error):
    assert run("extract", saved_v2(network, SPEC), "-o", "out.tflite", *words, "--json").json["verified"]
    expected = network(None, ROWS)["y"].numpy()
    assert np.linalg.norm(in_litert("out.tflite", ROWS)[0] - expected) < error * np.linalg.norm(expected)
    assert dtype in {each["dtype"].__name__ for each in interpreter("out.tflite").get_tensor_details()}


def test_onnx_keeps_cuts_shapes_and_keys(run):
    words = ("--input", "h=hidden", "--shape", "hidden=5,32", "--opset", "13")
    assert run("extract", saved_v2(network, SPEC), "-o", "out.onnx", *words, "--json").json["verified"]
    session = onnxruntime.InferenceSession("out.onnx")
    assert ([each.shape for each in session.get_inputs()], onnx.load("out.onnx").opset_import[0].version) == (
        [[5, 32]],
        13,
    )
    np.testing.assert_allclose(session.run(["y"], {"h": ROWS[:5, :32]})[0], ROWS[:5, :32] @ SECOND, atol=1e-4)


def test_a_ruined_model_is_refused_and_the_printed_command_mends_it(run):
    model, gate = SAMPLES / "uneven", ("--max-accuracy-drop", "1%")
    refused = run("extract", model, "-o", "out.tflite", "--quantize", "int8", *DIGITS, *gate)
    assert refused.fails(4, "--keep-float conv2") and list(Path().iterdir()) == []
    found = run("diff", model, SAMPLES / "uneven_int8.tflite", "--values", "--causes", *DIGITS, "--format", "table")
    assert run(*shlex.split(found.out.splitlines()[-1])[1:], *gate, "--integer-ports").status == 0
    [port], data = interpreter("uneven_int8_mended.tflite").get_input_details(), np.load(SAMPLES / "digits.npz")
    stored = np.round(data["images"] / port["quantization"][0] + port["quantization"][1]).clip(-128, 127).astype("i1")
    assert (in_litert("uneven_int8_mended.tflite", stored)[0].argmax(1) == data["labels"]).mean() >= 0.97


def test_every_blocker_is_named_with_a_cut_that_works(run):
    path = saved_v2(lambda _, x: tf.math.digamma(tf.math.digamma(x, "before") @ FIRST, "after"), SPEC)
    refused = run("extract", path, "-o", "out.tflite")
    assert refused.fails(4, "before: TFLite's converter lacks Digamma", "after: TFLite's converter lacks Digamma")
    assert run(*shlex.split(refused.err.rpartition(": tfinspect ")[2])).status == 0
    np.testing.assert_allclose(in_litert("part.tflite", ROWS)[0], ROWS @ FIRST, atol=1e-4)
    assert run("extract", path, "-o", "out.onnx").fails(4, "lacks Digamma", "after: tf2onnx")
    assert not list(Path().glob("out.*"))


def test_an_unsafe_op_never_reaches_the_converter(run):
    path = saved_v2(lambda _, x: x + tf.strings.to_number(tf.io.read_file("/etc/hostname")))
    assert run("extract", path, "-o", "out.tflite", "--no-verify").fails(4, "ReadFile")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-o out.keras", ".keras"),
        ("-o out.tflite --quantize int8", "--data"),
        ("-o out.onnx --quantize float16", ".tflite"),
        ("-o out.tflite --opset 13", ".onnx"),
        ("-o out.tflite --keep-float conv1", "--quantize int8"),
        ("-o out.tflite --min-agreement 99%", "--data"),
        ("-o out.pb --quantize float16", ".tflite"),
    ],
)
def test_options_that_do_not_fit(run, words, said):
    assert run("extract", SAMPLES / "uneven", *words.split()).fails(2, said)
    assert list(Path().iterdir()) == []


def test_an_lstm_converts_with_the_shape_that_is_advised(run):
    model = keras.Sequential([keras.Input((6, 4), name="steps"), keras.layers.LSTM(5)])
    model.save("lstm.keras")
    refused = run("extract", "lstm.keras", "-o", "out.tflite")
    assert refused.fails(4, "--shape steps=1,6,4") and len(refused.err.splitlines()) == 2
    assert run("extract", "lstm.keras", "-o", "out.tflite", "--shape", "steps=1,6,4").status == 0
    steps = ROWS[:6, :4][None].copy()
    np.testing.assert_allclose(in_litert("out.tflite", steps)[0], model(steps), atol=1e-5)
    assert run("extract", "lstm.keras", "-o", "out.onnx").status == 0
    np.testing.assert_allclose(
        onnxruntime.InferenceSession("out.onnx").run(None, {"steps": steps})[0], model(steps), atol=1e-5
    )
