"""Expressions, held against NumPy."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import KERNEL, net, placeholder, write

import tfinspect

X = np.array([[1, 2, 3], [4, 0.5, -6]], np.float32)
N = np.array([1, 2, 4], np.int32)
H = np.maximum(X @ KERNEL, 0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    def build():
        net()
        placeholder((3,), "n", tf.int32)
        placeholder(None, "loose")
        placeholder((), "text", tf.string)

    with tfinspect.load(write(build, tmp_path_factory.mktemp("model") / "graph.pb")) as opened:
        yield opened


def softmax(values, axis):
    return np.exp(values) / np.exp(values).sum(axis, keepdims=True)


CASES = {
    "dense/Relu": H,
    "`dense/Relu`.cast(float64).add(1).sqrt().matmul([[1],[2],[3],[4]])": np.sqrt(H + np.float64(1))
    @ [[1], [2], [3], [4]],
    "(x * 2 - 1)[0, :2]": (X * 2 - 1)[0, :2],
    "1 - x / 4": 1 - X / 4,
    "2 ** -x.abs()": 2 ** -abs(X),
    "x[::-1, ..., None][-1]": X[::-1, ..., None][-1],
    "x.mul(n).pow(2).square().clone()": (X * N.astype(np.float32)) ** 4,
    "n + x": N + X.astype(np.int32),
    "n / 2": N / 2,
    "n.mean()": N.mean(),
    "x * (1 / 4)": X / 4,
    "x @ n": X @ N.astype(np.float32),
    "[1, 1] @ x": X.sum(0),
    "x.reshape(1, 2, 3) @ x.transpose()": X[None] @ X.T,
    "x.sum(1, keepdims=true) + x.max() - x.min(axis=[0])": X.sum(1, keepdims=True) + X.max() - X.min(0),
    "x.argmax()": X.argmax(-1),
    "x.softmax() + x.softmax(0)": softmax(X, -1) + softmax(X, 0),
    "loose.transpose().sum()": X.sum(),
    "concat(split.outputs, 0)": np.concatenate(np.split(H, 2, 1)),
    "stack([`split:1`, split.outputs[0]], axis=1)": np.stack(np.split(H, 2, 1)[::-1], 1),
    "x.reshape([-1]).cast(bool)": X.reshape(-1) != 0,
}


@pytest.mark.parametrize("text", CASES)
def test_value_dtype_and_shape(model, text):
    tensor, wanted = model.tensor(text), CASES[text]
    value = model.eval(tensor, {"x": X, "n": N, "loose": X})
    np.testing.assert_allclose(value, wanted, rtol=1e-5)
    assert (tensor.dtype, value.shape) == (wanted.dtype.name, wanted.shape)
    assert tensor.shape is None or tf.TensorShape(tensor.shape).is_compatible_with(wanted.shape)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("x.matmul([[1],[2]])", "^matmul: Dimensions must be equal"),
        ("x + [1, 2]", "^add: Dimensions"),
        ("n * 0.5", "^mul: 0.5 is not a whole number"),
        ("n.sqrt()", "^sqrt: Sqrt does not take int32"),
        ("n[3]", "^slice: .*out of bounds"),
        ("x[0.5]", "not an index"),
        ("x.sum(5)", "^sum: "),
        ("n.reshape(2, 2)", "^reshape: "),
        ("x.transpose(0, 0)", "repeats an axis"),
        ("text.cast(float32)", "cannot be cast"),
        ("x.cast(flaot32)", "Did you mean float32"),
        ("x.sqr()", "Did you mean sqrt"),
        ("x.sum", "parentheses"),
        ("x.add()", r"Write add\(other\)"),
        ("sqrt(x)", "as a method"),
        ("concat(x, 0)", "list of tensors"),
        ("dense/Rleu", "Did you mean dense/Relu"),
        ("x + nothing", "no op or key named 'nothing'"),
        ("x +", "backticks"),
        ("x.__class__", "no method"),
        ("[a for a in x]", "cannot hold"),
        ("9 ** 9 ** 9", "no result"),
        ("-" * 500 + "x", "nests"),
        ("__import__('pathlib').Path('touched').touch()", "no function"),
    ],
)
def test_an_ill_formed_step_fails_there(model, text, says):
    with pytest.raises(tfinspect.UsageError, match=says):
        model.tensor(text)
    assert not Path("touched").exists()


def test_each_step_is_real_ops_in_a_scope_of_its_own(model):
    start = model.tensor("split:1")
    first, second = start.square(), start.square()
    assert first.scope != second.scope
    assert (first.output.op.type, first.output.op.inputs, first.output.name) == (
        "Square",
        (start.output,),
        f"{first.scope}/Square:0",
    )
    assert (first.shape, first.sample_shape, model.output(first.name)) == ((None, 2), (2,), first.output)
    assert [consumer.op.name for consumer in start.output.consumers] == ["twice", "twice"]
    assert model.eval(first.add(1), {"x": 0.5}, shapes={"x": (2, 3)}).shape == (2, 2)


def test_constants_as_operands(model):
    square = model.constant([1, 2, 3, 4], shape=(2, 2))
    assert (square.dtype, square.shape, model.eval(model.constant(0.5, shape=(2,))).tolist()) == (
        "int32",
        (2, 2),
        [0.5, 0.5],
    )
    np.testing.assert_allclose(model.eval(model.tensor("split:0") @ square, {"x": X}), H[:, :2] @ [[1, 2], [3, 4]])
    assert model.eval(model.tensor("n").cast(np.float64) * model.constant(0.1), {"n": N}).tolist() == (N * 0.1).tolist()
    assert (
        model.eval(tfinspect.stack([np.ones(3) * model.tensor("n"), model.output("n")]), {"n": N}).tolist()
        == [N.tolist()] * 2
    )


def test_a_tensor_of_another_model_is_refused(model):
    other = tfinspect.load(write(net)).tensor("x")
    for attempt in (lambda: model.tensor("x") + other, lambda: model.eval(other)):
        with pytest.raises(tfinspect.Error, match="another model"):
            attempt()
