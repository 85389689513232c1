"""Outputs inside loops and branches, in both of TensorFlow's forms."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import control_flow, graph_def, placeholder, saved_v2, session_values, v1, write

import tfinspect

both = pytest.mark.parametrize("version", [1, 2])


def kept(value):
    """TensorFlow renames an op that a function returns directly."""
    return tf.identity(value)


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


def load(version, build):
    with control_flow(version):
        return tfinspect.load(write(build))


def iterations(model, *names, feeds, **how):
    return [[array.tolist() for array in value.iterations] for value in model.run(list(names), feeds, **how)]


@both
def test_every_iteration_in_order_at_any_depth(version):
    with load(version, nested) as model:
        for _ in range(2):  # the second run must not see the first one's values
            even, odd, rounds, tests = iterations(model, "even", "odd", "round", "test", feeds={"x": [1]})
            assert (even, odd, rounds) == ([[2], [6], [11], [24]], [[3], [12]], [[5.5], [23.5]])
            assert tests == [True, True, True, False] * 2
        assert model.eval("y", {"x": [1]}) == session_values(graph_def(nested), "y:0", {"x:0": [1]})
        assert model.run("y", {"x": [1]})[0].iterations is None


@both
def test_the_cap_keeps_the_first_iterations_and_the_last_value(version, caplog):
    with load(version, nested) as model:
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
    with load(version, nested) as model:
        assert iterations(model, "round", feeds={"x": [1], "odd": [10]}) == [[[19.5], [19.5]]]
        assert model.eval("y", {"x": [1], "odd": [20]}).tolist() == [39.5]


@both
def test_an_expression_follows_each_iteration(version):
    with load(version, nested) as model:
        assert iterations(model, "`round` * 2 + x", feeds={"x": [1]}) == [[[12], [48]]]
        with pytest.raises(tfinspect.UsageError, match="equally often"):
            model.eval("even + odd", {"x": [1]})


@both
def test_bodies_get_shapes_from_their_callers(version):
    def build():
        def body(same, growing):
            return kept(tf.sin(same, "same")), kept(tf.concat([growing, growing], 0, "growing"))

        x = placeholder((None, 3))
        tf.while_loop(lambda *_: True, body, (x, x), (tf.TensorShape(None), tf.TensorShape(None)), maximum_iterations=2)

    with load(version, build) as model:
        shapes = model.infer({"x": (5, 3)})
        assert (shapes[model.output("same")], shapes[model.output("growing")]) == ((5, 3), (None, 3))


def test_calls_that_share_a_function_are_tapped_apart():
    @tf.function(autograph=False)
    def halve(x):
        return tf.while_loop(lambda v: v > 1, lambda v: [tf.divide(v, 2, "half")], [x], name="loop")[0]

    with tfinspect.load(write(lambda: halve(halve(placeholder(())) * 8))) as model:
        names = [op.name for op in model.operations if op.name.endswith("/half")]
        assert iterations(model, *names, feeds={"x": 4}) == [[2, 1], [4, 2, 1]]


def test_a_call_inside_a_v1_loop():
    step = tf.function(lambda v: tf.add(v, tf.constant(1.0), "step"), autograph=False)
    with load(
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
        [write_op] = [op for op in model.opened.names.covered if op.type == "TensorListSetItem"]
        steps = model.run(write_op.input(2), {"x": x})[0].iterations
    np.testing.assert_allclose(np.stack(steps, 1), wanted, rtol=1e-5)


def test_a_recursive_function_lists_and_can_be_stepped_past(run):
    @tf.function(autograph=False, input_signature=[tf.TensorSpec((), tf.int32)])
    def marker(n):
        return n + 100

    @tf.function(autograph=False, input_signature=[tf.TensorSpec((), tf.int32)])
    def factorial(n):
        return tf.cond(n > 1, lambda: n * marker(n - 1), lambda: 1)

    graph = graph_def(lambda: tf.identity(factorial(placeholder((), "n", tf.int32)), "y"))
    [name] = [f.signature.name for f in graph.library.function if "factorial" in f.signature.name]
    for node in (node for function in graph.library.function for node in function.node_def):
        if "f" in node.attr:
            node.attr["f"].func.name = name
    assert len(run("ls", write(graph)).rows) < 30
    refused = run("eval", write(graph), "y", "-f", "n=5")
    assert refused.fails(4, "recursive")
    feed = refused.err.split()[-1].replace("VALUE", "24")
    assert run("eval", write(graph), "y", "-f", "n=5", "-f", feed, "--json").values == [120]


def test_what_tf_data_runs_cannot_be_reached_but_can_be_stepped_past(run):
    def build():
        numbers = v1.data.Dataset.range(5).map(lambda n: tf.add(n, 7, "inside"))
        tf.negative(v1.data.make_initializable_iterator(numbers).get_next("next"), "y")

    path = write(build)
    assert run("eval", path, "inside").fails(4, "tf.data", "cannot be reached")
    assert run("eval", path, "y", "--json").values == [-7]
    assert run("eval", path, "y", "-f", "next=3", "--json").values == [-3]


def test_the_body_of_an_xla_module_says_why_it_is_closed(run):
    graph = graph_def(placeholder)
    graph.node.add(name="module", op="XlaCallModule", input=["x"]).attr["Tout"].list.type.append(1)
    assert run("eval", write(graph), "module/dot").fails(2, "StableHLO")
