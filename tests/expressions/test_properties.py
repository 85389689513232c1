"""Seeded properties of expressions. `--hypothesis-profile=long` fuzzes for longer."""

import re

import numpy as np
import pytest
import tensorflow as tf
from graphs import KERNEL, graph_def, net, node, write
from hypothesis import example, given
from hypothesis import strategies as st
from strategies import mutated

import tfinspect

NET = graph_def(net)
X = np.array([[1, 2, 3], [4, 0.5, -6]], np.float32)

# Faults that only a kernel finds, however much is known of the shapes.
KERNEL_CHECKS = re.compile(
    r"\(Pow\) failed: Integers to negative integer powers"
    r"|\(ArgMax\) failed: (Expected dimension in the range|Reduction axis -?\d+ is empty)"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with tfinspect.load(write(NET, tmp_path_factory.mktemp("model") / "net.pb")) as opened:
        yield opened


@pytest.fixture(scope="module")
def batch_of_one(tmp_path_factory):
    """The same model with its batch size known, so that a step that does not fit it is refused before any run."""
    graph = graph_def(net)
    node(graph, "x").attr["shape"].shape.dim[0].size = 1
    with tfinspect.load(write(graph, tmp_path_factory.mktemp("model") / "net.pb")) as opened:
        yield opened


ATOMS = st.sampled_from(
    [
        "x",
        "`dense/Relu`",
        "split.outputs",
        "0",
        "1",
        "-1",
        "2.5",
        "1e99",
        "2j",
        "[1,2,3]",
        "[[1],[2],[3]]",
        "[]",
        "None",
        "...",
        "'a'",
        "true",
        "int32",
        "99999999999999999999",
    ]
)
METHODS = st.sampled_from(
    ["cast", "add", "matmul", "pow", "sqrt", "abs", "sum", "mean", "argmax", "softmax", "reshape", "transpose"]
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "@", "**"]), inner),
        st.builds("({}).{}({})".format, inner, METHODS, st.lists(inner, max_size=2).map(", ".join)),
        st.builds("{}[{}{}{}]".format, inner, inner, st.sampled_from([":", ",", "::"]), inner),
        st.builds("{}([{}, {}], {})".format, st.sampled_from(["concat", "stack"]), inner, inner, inner),
    ),
    max_leaves=5,
)


@given(
    st.one_of(
        EXPRESSIONS,
        mutated(b"concat([`dense/Relu`.cast(float64)[0, :2] * -2, x.sum(axis=0)], 0)").map(
            lambda data: data.decode("latin-1")
        ),
    )
)
@example("x @ x")
@example("x[1, 0]")
@example("[1,2,3] ** -1")
@example("[].argmax()")
def test_an_expression_gives_what_it_promised_or_is_refused(model, batch_of_one, text):
    try:
        tensor = model.tensor(text)
    except tfinspect.UsageError:
        return
    try:
        value = model.eval(tensor, {"x": X[:1]})
    except tfinspect.RunError as error:
        if not KERNEL_CHECKS.search(str(error)):  # then only the unknown batch size can excuse it
            with pytest.raises(tfinspect.UsageError):
                batch_of_one.tensor(text)
    else:
        assert (value.dtype, tf.TensorShape(tensor.shape).is_compatible_with(value.shape)) == (tensor.dtype.numpy, True)


@st.composite
def expressions_with_values(draw):
    """A well-formed expression, and what NumPy makes of it."""
    text, value = draw(st.sampled_from([("x", X), ("`dense/Relu`", np.maximum(X @ KERNEL, 0))]))
    for _ in range(draw(st.integers(1, 4))):
        steps = [
            (f"({text} * 0.5 - 1)", value * 0.5 - 1),
            (f"(2 / ({text}.abs() + 1))", 2 / (abs(value) + 1)),
            (f"(-{text})", -value),
            (f"({text} - {text}.mean())", value - value.mean()),
            (f"{text}.transpose()", value.T),
            (f"{text}.reshape(-1)", value.reshape(-1)),
            (f"stack([{text}, -{text}], -1)", np.stack([value, -value], -1)),
        ]
        if value.ndim:
            axis, ramp = draw(st.integers(-value.ndim, value.ndim - 1)), list(range(value.shape[-1]))
            powers = np.exp(value - value.max(axis, keepdims=True))
            steps += [
                (f"{text}.sum({axis})", value.sum(axis)),
                (f"{text}.max({axis}, keepdims=true)", value.max(axis, keepdims=True)),
                (f"{text}.softmax({axis})", powers / powers.sum(axis, keepdims=True)),
                (f"{text}[-1]", value[-1]),
                (f"{text}[..., ::-2]", value[..., ::-2]),
                (f"({text} @ {ramp})", value @ ramp),
                (f"concat([{text}, {text} * 2], {axis})", np.concatenate([value, value * 2], axis)),
            ]
        text, value = draw(st.sampled_from(steps))
    return text, value


@given(expressions_with_values())
def test_a_well_formed_expression_equals_numpy(model, pair):
    text, wanted = pair
    value = model.eval(text, {"x": X})
    assert (value.dtype, value.shape) == (np.float32, wanted.shape)
    np.testing.assert_allclose(value, wanted, rtol=1e-4, atol=1e-4)
