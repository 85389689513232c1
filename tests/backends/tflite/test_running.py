"""Runs of TFLite models, held against LiteRT's own interpreter."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from lite import DIGITS, converted, edited, interpreter

import tfinspect

X = tf.TensorSpec([2], tf.float32, "x")


def looping(x, y):
    _, value = tf.while_loop(lambda turn, _: turn < 3, lambda turn, value: (turn + 1, tf.sin(value) * y), (0, x))
    return {
        "out": tf.cond(
            x[0] > 0, lambda: tf.while_loop(lambda v: v[0] < 9, lambda v: [tf.exp(v)], [value])[0], lambda: -value
        )
    }


@pytest.fixture(scope="module")
def flows(tmp_path_factory):
    path = tmp_path_factory.mktemp("lite") / "flows.tflite"
    return converted(path, serving_default=(looping, X, tf.TensorSpec([2], tf.float32, "y")))


def test_every_tensor_equals_litert():
    theirs, picture = interpreter(DIGITS), np.random.default_rng(0).integers(-128, 128, (1, 28, 28, 1))
    [entry] = theirs.get_input_details()
    picture = np.resize(picture, entry["shape"]).astype(entry["dtype"])
    theirs.set_tensor(entry["index"], picture)
    theirs.invoke()
    with tfinspect.load(DIGITS) as model:
        for op in model.ls():
            np.testing.assert_array_equal(model.eval(op[0], {"image": picture}), theirs.get_tensor(op[0].tensor))


def test_real_numbers():
    with tfinspect.load(DIGITS) as model:
        output = next(op for op in model.ls() if op.type == "CONV_2D")[0]
        stored, real = (model.eval(output, fill="ones", real=real) for real in (False, True))
        [scale], [zero_point], _ = output.quantization
        assert (stored.dtype, real.dtype) == (np.int8, np.float32)
        np.testing.assert_allclose(real, (stored.astype(int) - zero_point) * scale, rtol=1e-6)


@pytest.mark.parametrize("x", [[1.0, 2.0], [-1.0, 2.0]])
def test_loops_and_branches(run, flows, x):
    feeds = ("-f", f"x={x}", "-f", "y=[2,3]")
    expected = looping(tf.constant(x), tf.constant([2.0, 3.0]))["out"].numpy()
    assert run("eval", flows, *feeds, "--json").values == [pytest.approx(expected.tolist(), rel=1e-5)]
    [sine] = [op.name for op in tfinspect.load(flows).ls() if op.type == "SIN"]
    turns = [np.sin(x)]
    for _ in range(2):
        turns.append(np.sin(turns[-1] * [2, 3]))
    [record] = run("eval", flows, sine, *feeds, "--json").json
    np.testing.assert_allclose(record["iterations"], turns, rtol=1e-5)
    assert sine in run("trace", flows, *feeds).out


def test_a_result_that_a_loop_only_hands_on(flows):
    with tfinspect.load(flows) as model:
        loop = next(op for op in model.ls() if op.type == "WHILE" and op.num_outputs > 2)
        assert model.eval(loop[loop.num_outputs - 1], {"x": [1, 2], "y": [2, 3]}).tolist() == [2, 3]


def test_a_profile_has_a_row_for_each_op(run, flows):
    assert {"CONV_2D", "FULLY_CONNECTED"} <= {
        row["type"] for row in run("profile", DIGITS, "--fill", "ones", "--json").json
    }
    assert "WHILE" in run("profile", flows, "--fill", "ones").out


def test_signatures(run):
    path = converted("two.tflite", double=(lambda x: {"y": x * 2}, X), square=(lambda x: {"y": x * x}, X))
    assert run("eval", path, "-s", "double", "-f", "x=[3,4]", "--json").values == [[6, 8]]
    assert run("eval", path, "-s", "square", "-f", "x=[3,4]", "--json").values == [[9, 16]]


def test_a_resource_variable_keeps_its_value_between_runs():
    module = tf.Module()
    module.total = tf.Variable([1.0, 1.0])
    path = converted("sum.tflite", module, serving_default=(lambda x: {"y": module.total.assign_add(x) * 1.5}, X))
    with tfinspect.load(path) as model:
        assert [model.eval("y", {"x": [1, 3]}).tolist() for _ in range(2)] == [[3, 6], [4.5, 10.5]]


@pytest.mark.skipif(tf.__version__.startswith("2.16."), reason="its converter aborts on a Keras 3 LSTM")
def test_an_lstm_is_traced():
    keras.utils.set_random_seed(0)
    network = keras.Sequential([keras.Input((3, 2), batch_size=1, name="x"), keras.layers.LSTM(4)])
    with open("lstm.tflite", "wb") as file:
        file.write(tf.lite.TFLiteConverter.from_keras_model(network).convert())
    with tfinspect.load("lstm.tflite") as model:
        [value] = model.run(fill="ones")
        np.testing.assert_allclose(value.array, network(np.ones((1, 3, 2))), atol=1e-6)
        assert any("/body/" in row.name for row in model.trace(fill="ones"))


def test_ops_without_a_kernel_are_listed_and_named_together(run):
    function = lambda x: {"y": tf.math.erf(tf.math.acos(tf.abs(x)))}  # noqa: E731
    path = converted("flex.tflite", flex=True, serving_default=(function, X))
    ops = {op["type"]: op["name"] for op in run("ls", path, "--json").json}
    assert run("eval", path, "--fill", "ones").fails(4, "FlexErf", "Acos")
    assert run("eval", path, ops["ABS"], "-f", "x=[-1,2]", "--json").values == [[1, 2]]
    assert {row["rule"] for row in run("check", path, "--json").json} == {"unknown-op"}


def test_what_the_format_cannot_do_is_refused(run):
    inner = next(op.name for op in tfinspect.load(DIGITS).ls() if op.type == "CONV_2D")
    assert run("eval", DIGITS, "-f", f"{inner}=zeros").fails(2, "only at its inputs")
    assert run("extract", DIGITS, "-o", "out.pb").fails(2, "TFLite")
    assert run("eval", DIGITS, "--fill", "ones", "--target", "grpc://localhost:1").fails(2, "TFLite", "--target")
    assert run("eval", DIGITS, "--fill", "ones", "--device", "gpu:1").fails(2, "cpu, gpu")


def test_a_crash_of_litert(run):
    def divide_by_zero(model):
        convolution = next(each for each in model.subgraphs[0].operators if hasattr(each.builtinOptions, "strideW"))
        convolution.builtinOptions.strideW = convolution.builtinOptions.strideH = 0

    assert run("eval", edited(DIGITS, divide_by_zero), "--fill", "ones").fails(4, "LiteRT")


def test_a_terminal_and_a_notebook_name_the_kind(run):
    assert "TFLite model" in run("info", DIGITS, "--format", "table").out
    with tfinspect.load(DIGITS) as model:
        assert "TFLite model" in model._repr_html_()
