"""Seeded properties of expressions. `--hypothesis-profile=long` fuzzes for longer."""

import contextlib

import pytest
import tensorflow as tf
from graphs import graph_def, net, write
from hypothesis import given
from hypothesis import strategies as st
from strategies import mutated

import tfinspect

NET = graph_def(net)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with tfinspect.load(write(NET, tmp_path_factory.mktemp("model") / "net.pb")) as opened:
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
def test_an_expression_gives_what_it_promised_or_is_refused(model, text):
    with contextlib.suppress(tfinspect.UsageError, tfinspect.RunError):
        tensor = model.tensor(text)
        value = model.eval(tensor, {"x": [[1, 2, 3]]})
        assert (value.dtype, tf.TensorShape(tensor.shape).is_compatible_with(value.shape)) == (tensor.dtype.numpy, True)
