"""What the passes take out, and what they must leave."""

import numpy as np
import pytest
import tensorflow as tf
from extract.written import extracted, types_in, value_of
from graphs import checkpointed, control_flow, node, placeholder, saved_v2, v1, write

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("version", [1, 2])
def test_a_constant_flag_drops_training_with_its_updates(version):
    def build():
        x, flag = placeholder((2,)), placeholder((), "is_training", tf.bool)
        mean = v1.Variable([1.0, 2.0], name="mean", use_resource=version == 2)

        def train(value):
            with tf.control_dependencies([v1.assign_add(mean, value)]):
                return tf.nn.dropout(value, 0.5)

        def step(value):
            return tf.cond(flag, lambda: train(value), lambda: value - mean)

        tf.identity(tf.while_loop(lambda n, _: n < 2, lambda n, v: (n + 1, step(v)), (0, step(x)))[1], "y")

    with control_flow(version):
        graph = extracted(checkpointed(build), "y", const={"is_training": False})
    assert value_of(graph, x=[10, 10]).tolist() == [4, 1]
    assert not types_in(graph) & {"If", "RandomUniform", "VarHandleOp", "VariableV2", "AssignAdd"}


def test_an_assertion_stays():
    def build():
        x = placeholder((2,))
        with tf.control_dependencies([v1.assert_greater(x, -5.0), tf.no_op()]):
            tf.negative(x, "y")

    graph = extracted(write(build), "y")
    with pytest.raises(tf.errors.InvalidArgumentError):
        value_of(graph, x=[-9, 0])


@pytest.mark.parametrize("fold", [True, False])
def test_constants_and_fixed_shapes_are_folded(fold):
    def build():
        x = placeholder((None, 2))
        tf.reshape(x * tf.sqrt(tf.constant([4.0, 9.0])), [tf.shape(x)[0] * 2], "y")

    graph = extracted(write(build), "y", shapes={"x": [1, 2]}, fold=fold)
    assert value_of(graph, x=[[1, 1]]).tolist() == [2, 3]
    assert bool(types_in(graph) & {"Sqrt", "Shape"}) != fold
    assert all(each.attr["value"].tensor.tensor_content for each in graph.node if each.op == "Const")


def test_folding_does_not_inflate_the_file():
    def build():
        packed = tf.constant(RANDOM.integers(0, 255, 100_000, np.uint8))
        tf.add(placeholder(()), tf.cast(packed, tf.float32) + tf.range(100_000.0), "y")

    graph = extracted(write(build), "y")
    assert {"Cast", "Range"} <= types_in(graph) and graph.ByteSize() < 110_000


def test_an_op_that_fails_in_a_branch_does_not_stop_folding():
    def build():
        x, bad = placeholder((1,)), tf.strings.to_number(["one"])
        tf.add(tf.cond(x[0] > 5, lambda: x, lambda: -x), tf.exp([0.0]), "y")
        tf.identity(bad, "bad")

    graph = extracted(write(build), "y")
    assert "Exp" not in types_in(graph) and value_of(graph, x=[1]).tolist() == [0]


def test_embeddings_are_frozen_inside_a_loop():
    rows = RANDOM.random((5000, 2), np.float32)

    def total(module, ids):
        return {"y": tf.map_fn(lambda n: tf.gather(module.rows, n), ids, fn_output_signature=tf.float32)}

    graph = extracted(saved_v2(total, tf.TensorSpec([None], tf.int32, "ids"), rows=tf.Variable(rows)))
    assert not types_in(graph) & {"VarHandleOp", "ResourceGather", "StatefulPartitionedCall", "NoOp"}
    assert np.array_equal(value_of(graph, ids=[7, 4999]), rows[[7, 4999]])


def test_a_compiled_call_is_inlined(run):
    path = saved_v2(lambda _, x: {"y": tf.function(tf.tanh, jit_compile=True)(x)})
    assert "inlined" in run("extract", path, "-o", "out.pb").err
    assert run("types", "out.pb", "-1").out.split() == ["Identity", "Placeholder", "Tanh"]


def test_a_compiled_call_stays_whole_where_only_xla_can_run_it(run):
    path = saved_v2(lambda _, x: {"y": tf.function(lambda v: tf.gather(v, [0, 9]), jit_compile=True)(x)})
    assert "stay whole" in run("extract", path, "-f", "x=[1,2]", "-o", "out.pb").err
    assert run("eval", "out.pb", "y", "-f", "x=[1,2]", "--json").values == [[1, 2]]


def test_pins_and_stale_shapes_are_gone():
    with tf.Graph().as_default() as graph, tf.device("/job:ps/device:GPU:3"):
        tf.negative(placeholder((None,)), "y")
    stored = graph.as_graph_def(add_shapes=True)
    made = node(extracted(write(stored), "y"), "y")
    assert (made.device, list(made.attr)) == ("", ["T"])
