"""Inferred shapes, in functions, loops and damaged graphs."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import KERAS, graph_def, kept, load_with_control_flow, net, node, placeholder, write

import tfinspect


def test_shapes_from_a_given_input_reach_into_functions(run):
    found = run("shapes", KERAS, "conv2/Relu", "Softmax", "--shape", "image=5,?,16,1", "--json").json
    assert [record["shape"] for record in found] == [[5, None, 8, 16], [5, 10]]


both = pytest.mark.parametrize("version", [1, 2])


@both
def test_bodies_get_shapes_from_their_callers(version):
    def build():
        def body(same, growing):
            return kept(tf.sin(same, "same")), kept(tf.concat([growing, growing], 0, "growing"))

        x = placeholder((None, 3))
        tf.while_loop(lambda *_: True, body, (x, x), (tf.TensorShape(None), tf.TensorShape(None)), maximum_iterations=2)

    with load_with_control_flow(version, build) as model:
        shapes = model.infer({"x": (5, 3)})
        assert (shapes[model.output("same")], shapes[model.output("growing")]) == ((5, 3), (None, 3))


def test_shapes_keep_unknown_rank_scalar_and_unknown_dimension_apart():
    def build():
        for name, shape in (("a", None), ("b", ()), ("c", (None, 0))):
            tf.negative(placeholder(shape), name)

    with tfinspect.load(write(build)) as model:
        assert [model.output(name).shape for name in "abc"] == [None, (), (None, 0)]
        assert model.infer({"x": (3,)})[model.output("a")] == (3,)


def test_a_bad_op_costs_only_the_shapes_after_it():
    stored = graph_def(net)
    node(stored, "twice").op = "MatMul"
    node(stored, "twice").input[1] = "dense/kernel"
    with tfinspect.load(write(stored)) as model:
        assert [model.output(name).shape for name in ("split:1", "twice", "y")] == [(None, 2), None, (None, None)]


def test_a_stale_shape_that_trips_a_later_op_is_dropped(run):
    graph = graph_def(lambda: tf.raw_ops.MatMul(a=tf.squeeze(placeholder(), name="loose"), b=tf.ones((3, 4)), name="y"))
    node(graph, "loose").attr["_output_shapes"].list.shape.add().dim.add(size=7)
    assert run("shapes", write(graph), "y").rows == [["y:0", "float32", "[?,4]"]]
    assert [finding["rule"] for finding in run("check", write(graph), "--json").json] == ["stale-shape"]


@pytest.mark.parametrize("seed", range(8))
def test_shapes_from_a_given_input_are_those_of_a_graph_built_for_it(seed):
    """With stored shapes the graph is inferred op by op, and without them in one import."""

    def build(shape):
        rng, values = np.random.default_rng(seed), [placeholder(shape)]
        steps = [
            lambda a: tf.reshape(a, [tf.shape(a)[0], -1, 2]),
            lambda a: tf.concat([a, a], int(rng.integers(3))),
            lambda a: tf.transpose(a, [1, 0, 2]),
            lambda a: a[1:, ::2] * 2,
            lambda a: tf.fill(tf.shape(a) + 1, 1.0)[..., 1:],
            lambda a: tf.reduce_sum(a, 1, keepdims=True),
        ]
        for _ in range(8):
            values.append(steps[rng.integers(len(steps))](values[rng.integers(len(values))]))

    given = (9, None if seed % 3 == 0 else 6, 4)
    with tf.Graph().as_default() as general:
        build((None, None, 4))
    with tf.Graph().as_default() as wanted:
        build(given)
    for add_shapes in (False, True):
        with tfinspect.load(write(general.as_graph_def(add_shapes=add_shapes))) as model:
            for _ in range(2):  # the second answer is from the cache
                found = {output.name: shape for output, shape in model.infer({"x": given}).items()}
                assert found == {v.name: tuple(v.shape) for op in wanted.get_operations() for v in op.outputs}
            assert model.output("x").shape == (None, None, 4)
