"""The Python API, held against TensorFlow's."""

import random
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, calling, graph_def, net, node, placeholder, session_values, write, write_text

import tfinspect
from tfinspect.tensors import dtypes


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


def test_shapes_keep_unknown_rank_scalar_and_unknown_dimension_apart():
    def build():
        for name, shape in (("a", None), ("b", ()), ("c", (None, 0))):
            tf.negative(placeholder(shape), name)

    with tfinspect.load(write(build)) as model:
        assert [model.output(name).shape for name in "abc"] == [None, (), (None, 0)]
        assert model.infer({"x": (3,)})[model.output("a")] == (3,)


def test_dtype_numbers_are_tensorflows():
    known = [(dtype.name, dtype.as_datatype_enum) for dtype in tf.dtypes.as_dtype.__globals__["_INTERN_TABLE"].values()]
    assert len(known) > 40
    assert [(dtypes.from_number(number), number) for _, number in known] == known


def test_every_dtype_goes_in_and_out():
    names = [name for name in dtypes.NAMES if name not in ("resource", "variant")]
    known = [t for t in tf.dtypes.as_dtype.__globals__["_INTERN_TABLE"].values() if t.name in names]
    with tfinspect.load(write(lambda: [placeholder((None,), t.name, t) for t in known])) as model:
        feeds = {t.name: [b"\0\xff", "grün" * 20] if t.name == "string" else [0, 1] for t in known}
        results = dict(zip(feeds, model.eval(list(feeds), feeds), strict=True))
    assert results.pop("string").tolist() == [b"\0\xff", "grün".encode() * 20]
    for name, array in results.items():
        assert (array.dtype.name, array.astype(complex).tolist()) == (name.removeprefix("q"), [0, 1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "uint64", "bool", "complex64", "string"])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_constants_decode_as_tensorflow_decodes_them(dtype, shape):
    stored = graph_def(lambda: tf.constant(b"a" if dtype == "string" else dtype == "bool" or 3, dtype, shape, "c"))
    array, wanted = tfinspect.load(write(stored)).op("c").attrs["value"].numpy(), session_values(stored, "c:0", {})
    assert (array.shape, array.tolist()) == (shape, np.asarray(wanted, array.dtype).tolist())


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


def test_a_bad_op_costs_only_the_shapes_after_it():
    stored = graph_def(net)
    node(stored, "twice").op = "MatMul"
    node(stored, "twice").input[1] = "dense/kernel"
    with tfinspect.load(write(stored)) as model:
        assert [model.output(name).shape for name in ("split:1", "twice", "y")] == [(None, 2), None, (None, None)]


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


def test_reading_neither_imports_nor_starts_tensorflow():
    tfinspect.load(DIGITS)  # fills the cache
    program = f"""
import sys, psutil, tfinspect
model = tfinspect.load({str(KERAS)!r})
print(len(model.operations) > 100, {{"tensorflow", "numpy"}} & set(sys.modules), psutil.Process().children())
import tensorflow as tf
print(tf.constant(2).numpy(), model.eval("output_0", fill="zeros").shape)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["True set() []", "2 (1, 10)"]


def test_large_constants_stay_in_the_file_until_needed():
    weights = np.random.default_rng(0).random((300, 300), np.float32)

    def build():
        product = tf.function(lambda x: tf.matmul(x, weights))(tf.matmul(placeholder((None, 300)), weights))
        tf.while_loop(lambda _: True, lambda v: [tf.matmul(v, weights)], [product], maximum_iterations=1, name="loop")

    stored, feeds = graph_def(build), {"x:0": np.ones((1, 300), np.float32)}
    with tfinspect.load(write(stored)) as model:
        assert model.opened.stored.graph_def.ByteSize() < 10_000
        last = model.op("loop").outputs[-1].name
        np.testing.assert_allclose(model.eval(last, feeds), session_values(stored, last, feeds), rtol=1e-5)
        write(net)
        with pytest.raises(tfinspect.RunError, match="changed after it was opened"):
            model.op("MatMul/b").attrs["value"].numpy()


@pytest.mark.parametrize(
    "attempt",
    [
        lambda model: model.op(3),
        lambda model: model.eval(3),
        lambda model: model.eval("y", [[1, 2, 3]]),
        lambda model: model.eval("y", {"x": 1}, shapes={"x": 3}),
        lambda model: model.eval("y", {"x": 1}, shapes={"x": (-2, 3)}),
        lambda model: model.eval("y", fil="ones"),
        lambda model: model.constant([1, 2, 3], shape=(2, 2)),
    ],
)
def test_a_wrong_argument_raises_our_own_error(attempt):
    with tfinspect.load(write(net)) as model, pytest.raises(tfinspect.UsageError):
        attempt(model)


def test_no_fetches_give_no_values():
    assert tfinspect.load(write(net)).eval([]) == []
