"""Ops, outputs and edges, held against TensorFlow's."""

import random

import numpy as np
import pytest
import tensorflow as tf
from graphs import calling, graph_def, net, node, placeholder, session_values, write, write_text

import tfinspect


def random_graph(seed):
    choose = random.Random(seed)
    values = [placeholder((None, 4)), tf.constant(np.arange(4, dtype=np.float32)[None])]
    steps = [
        lambda a, b: [a + b],
        lambda a, b: [tf.tanh(a * b)],
        lambda a, b: [tf.concat(tf.split(a, choose.choice([1, 2, 4]), axis=1)[::-1], 1)],
        lambda a, b: tf.identity_n([a, b]),
        lambda a, b: [tf.matmul(a, tf.eye(4))],
        lambda a, b: [tf.stack(tf.unstack(a, axis=1), 1)],
        lambda a, b: [tf.cast(tf.nn.top_k(a, 4).indices, tf.float32)],
        lambda a, b: [tf.reshape(a, [-1, tf.size(a) // tf.shape(a)[0]]) + tf.zeros((1, 4))],
    ]
    for _ in range(25):
        with tf.control_dependencies([choose.choice(values).op] if choose.random() < 0.3 else []):
            values += choose.choice(steps)(choose.choice(values), choose.choice(values))


@pytest.mark.parametrize("seed", range(6))
def test_random_graph_equals_tensorflows(seed):
    stored = graph_def(lambda: random_graph(seed))
    if seed % 2:  # an unknown op makes inference go op by op
        stored.node.add(name="odd", op="Unheard")
    path = write(stored)
    del stored.node[len(stored.node) - seed % 2 :]
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(stored, name="")
    with tfinspect.load(path) as model:
        for theirs in graph.get_operations():
            ours = model.op(theirs.name)
            assert ours.type == theirs.type
            assert [v.name for v in ours.inputs] == [v.name for v in theirs.inputs]
            assert [ours.input_type(i) for i in range(ours.num_inputs)] == [v.dtype.name for v in theirs.inputs]
            assert {op.name for op in ours.control_inputs} == {op.name for op in theirs.control_inputs}
            assert {op.name for op in ours.control_outputs} == {op.name for op in theirs._control_outputs}
            for output, tensor in zip(ours.outputs, theirs.outputs, strict=True):
                assert (output.dtype, list(output.shape)) == (tensor.dtype.name, tensor.shape.as_list())
                readers = {(op.name, i) for op in tensor.consumers() for i, v in enumerate(op.inputs) if v is tensor}
                assert {(op.name, index) for op, index in output.consumers} == readers
        names = [tensor.name for op in graph.get_operations() for tensor in op.outputs]
        feeds = {"x:0": np.random.default_rng(seed).random((2, 4), np.float32)}
        for got, wanted in zip(model.eval(names, feeds), session_values(stored, names, feeds), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5)


def test_lists_indices_and_identity():
    model = tfinspect.load(write(net))
    split, concat = model.op("split"), model.op("y")
    assert (split.output_list_length("output"), concat.input_list_length("values")) == (2, 2)
    assert split.output_list(0, 2) == split.outputs == (split[0], split.output(1))
    assert len({split[1], model.output("split:1"), split[0]}) == 2
    assert [(c.op.name, c.index) for c in split[1].consumers] == [("twice", 0), ("twice", 1)]
    assert (str(split.output_type(1)), split.attrs["num_split"], split.device) == ("float32", 2, "")
    assert list(split) == list(split.outputs)


@pytest.mark.parametrize(
    ("attempt", "choices"),
    [
        (lambda op: op.output(2), "0 to 1"),
        (lambda op: op.input(-1), "0 to 1"),
        (lambda op: op.output_list(1, 2), "0 to 1"),
        (lambda op: op.output_list_length("values"), "output"),
        (lambda op: op.input_list_length("x"), "split_dim, value"),
    ],
)
def test_a_bad_index_or_list_names_the_choices(attempt, choices):
    with pytest.raises(tfinspect.Error, match=choices):
        attempt(tfinspect.load(write(net)).op("split"))


def test_damaged_graphs_open():
    text = """
        node { name: "a" op: "Vendor" input: "gone:2" input: "^lost" }
        node { name: "b" op: "Neg" input: "a:1" attr { key: "T" value { type: DT_INT64 } } }
        node { name: "c" op: "Identity" input: "c" attr { key: "T" value { type: DT_FLOAT } } }
    """
    with tfinspect.load(write_text(text)) as model:
        unknown = model.op("a")
        assert (unknown.registered, [v.dtype for v in unknown.outputs]) == (False, [None, "int64"])
        assert (unknown.input(0).name, unknown.input(0).exists, unknown.control_inputs[0].name) == (
            "gone:2",
            False,
            "lost",
        )
        assert (model.op("c").input(0).op, model.output("c").shape) == (model.op("c"), None)


def test_a_stored_name_wins_over_an_expanded_one():
    graph = calling({"f0": []})
    graph.node.add(name="call/neg", op="NoOp")
    with tfinspect.load(write(graph)) as model:
        assert (model.op("call/neg").type, model.op("call/neg@1").type) == ("NoOp", "Neg")
        assert model.eval("call", {"x": [1, 2]}).tolist() == [-1, -2]


def test_placeholder_attributes_take_the_calls_values():
    graph = calling({"f0": []})
    function = graph.library.function[0]
    function.signature.attr.add(name="T", type="type")
    for arg in (function.signature.input_arg[0], function.signature.output_arg[0]):
        arg.type, arg.type_attr = 0, "T"
    function.node_def[0].attr["T"].placeholder = "T"
    node(graph, "x").attr["dtype"].type = node(graph, "call").attr["T"].type = tf.int64.as_datatype_enum
    with tfinspect.load(write(graph)) as model:
        assert (model.output("call/neg").dtype, model.eval("call/neg", {"x": [1, 2]}).tolist()) == ("int64", [-1, -2])
