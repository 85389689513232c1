"""Inferred shapes, in functions, loops and damaged graphs."""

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
