"""Outputs inside loops and branches, in both of TensorFlow's forms."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import (
    control_flow,
    graph_def,
    kept,
    load_with_control_flow,
    placeholder,
    saved_v2,
    session_values,
    write,
)

import tfinspect

both = pytest.mark.parametrize("version", [1, 2])


def nested():
    def inner(j, value):
        chosen = tf.cond(
            tf.equal(j % 2, 0), lambda: kept(tf.multiply(value, 2.0, "even")), lambda: kept(tf.add(value, 1.0, "odd"))
        )
        return j + 1, chosen

    def outer(i, value):
        return i + 1, kept(
            tf.subtract(tf.while_loop(lambda j, _: kept(tf.less(j, 3, "test")), inner, (0, value))[1], 0.5, "round")
        )

    tf.identity(tf.while_loop(lambda i, _: i < 2, outer, (0, placeholder((None,))))[1], "y")


def iterations(model, *names, feeds, **how):
    return [[array.tolist() for array in value.iterations] for value in model.run(list(names), feeds, **how)]


@both
def test_every_iteration_in_order_at_any_depth(version):
    with load_with_control_flow(version, nested) as model:
        for _ in range(2):  # the second run must not see the first one's values
            even, odd, rounds, tests = iterations(model, "even", "odd", "round", "test", feeds={"x": [1]})
            assert (even, odd, rounds) == ([[2], [6], [11], [24]], [[3], [12]], [[5.5], [23.5]])
            assert tests == [True, True, True, False] * 2
        assert model.eval("y", {"x": [1]}) == session_values(graph_def(nested), "y:0", {"x:0": [1]})
        assert model.run("y", {"x": [1]})[0].iterations is None


@both
def test_the_cap_keeps_the_first_iterations_and_the_last_value(version, caplog):
    with load_with_control_flow(version, nested) as model:
        [value] = model.run("even", {"x": [1]}, max_iterations=2)
        assert ([a.item() for a in value.iterations], value.array.item(), value.capped) == ([2, 6], 24, True)
        assert "more than 2 times" in caplog.text
        assert not model.run("even", {"x": [1]}, max_iterations=4)[0].capped


@both
def test_a_branch_that_is_not_taken_never_ran(version, run):
    def build():
        x = placeholder((2,))
        tf.switch_case(
            placeholder((), "n", tf.int32),
            [lambda: kept(tf.square(x, "first")), lambda: kept(tf.negative(x, "second"))],
        )

    with control_flow(version):
        words = ("eval", write(build), "first", "second", "-f", "x=[1,2]", "-f", "n=1")
    assert [(r["value"], r["iterations"]) for r in run(*words, "--json").json] == [(None, []), ([-1, -2], [[-1, -2]])]
    assert "never ran" in run(*words, "--format", "table").out


@both
def test_feeding_inside_a_loop_and_a_branch(version):
    with load_with_control_flow(version, nested) as model:
        assert iterations(model, "round", feeds={"x": [1], "odd": [10]}) == [[[19.5], [19.5]]]
        assert model.eval("y", {"x": [1], "odd": [20]}).tolist() == [39.5]


@both
def test_an_expression_follows_each_iteration(version):
    with load_with_control_flow(version, nested) as model:
        assert iterations(model, "`round` * 2 + x", feeds={"x": [1]}) == [[[12], [48]]]
        with pytest.raises(tfinspect.UsageError, match="equally often"):
            model.eval("even + odd", {"x": [1]})


def test_calls_that_share_a_function_are_tapped_apart():
    @tf.function(autograph=False)
    def halve(x):
        return tf.while_loop(lambda v: v > 1, lambda v: [tf.divide(v, 2, "half")], [x], name="loop")[0]

    with tfinspect.load(write(lambda: halve(halve(placeholder(())) * 8))) as model:
        names = [op.name for op in model.operations if op.name.endswith("/half")]
        assert iterations(model, *names, feeds={"x": 4}) == [[2, 1], [4, 2, 1]]


def test_a_call_inside_a_v1_loop():
    step = tf.function(lambda v: tf.add(v, tf.constant(1.0), "step"), autograph=False)
    with load_with_control_flow(
        1, lambda: tf.identity(tf.while_loop(lambda v: v < 3, lambda v: [step(v)], [placeholder(())])[0], "y")
    ) as model:
        assert (iterations(model, "step", feeds={"x": 0}), model.eval("y", {"x": 0})) == ([[1, 2, 3]], 3)


def test_a_keras_lstm_step_by_step():
    import keras

    layer = keras.layers.LSTM(2, return_sequences=True, use_cudnn=False)
    x = np.random.default_rng(0).random((1, 4, 3), np.float32)
    wanted = layer(x).numpy()
    path = saved_v2(lambda _, x: layer(x), tf.TensorSpec((None, 4, 3), name="x"), held=[w.value for w in layer.weights])
    with tfinspect.load(path) as model:
        [write_op] = [op for op in model.needed_operations if op.type == "TensorListSetItem"]
        steps = model.run(write_op.input(2), {"x": x})[0].iterations
    np.testing.assert_allclose(np.stack(steps, 1), wanted, rtol=1e-5)
