"""What a model means in TensorFlow survives the rewrite."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import control_flow, graph_def, kept, placeholder, saved_v1, saved_v2, session_values, v1, write
from tensorflow.python.framework import function
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfinspect

SCALAR = tf.TensorSpec((), tf.float32, "x")


def compiled(body):
    return tf.function(body, autograph=False, jit_compile=True)


def served(path, **inputs):
    return next(iter(tf.saved_model.load(path).signatures["serving_default"](**inputs).values())).numpy()


def frozen(body):
    traced = tf.function(lambda x: kept(tf.identity(body(x), "y")), autograph=False).get_concrete_function(SCALAR)
    return convert_variables_to_constants_v2(traced).graph.as_graph_def()


def test_a_compiled_call_stays_whole_unless_it_is_looked_into(run):
    gather = compiled(lambda i: kept(tf.gather([10, 20, 30], tf.abs(i, "index"))))
    path = saved_v2(lambda _, x: gather(x), tf.TensorSpec([None], tf.int32, "x"))
    whole = run("eval", path, "-f", "x=[1,7]", "--json")
    assert whole.values == [served(path, x=tf.constant([1, 7])).tolist()] == [[20, 30]]  # XLA clamps an index
    assert "XLA" not in whole.err
    inside = run("eval", path, "index", "-f", "x=[-1,7]", "--json")
    assert inside.values == [[1, 7]]
    assert "jit_compile" in inside.err
    types = {row["type"] for row in run("profile", path, "-f", "x=[1,7]", "--runs", "1", "--json").json}
    assert "GatherV2" not in types
    assert types


def test_a_call_that_xla_rejects_fails(run):
    path = saved_v2(lambda _, x: compiled(lambda v: tf.strings.length(tf.strings.as_string(v)))(x))
    assert run("eval", path, "-f", "x=[1]").fails(4, "xla")


def test_an_op_that_only_xla_can_run_is_traced_from_outside(run):
    kernel = np.arange(4, dtype=np.float32).reshape(1, 1, 1, 1, 4)
    grouped = compiled(lambda v: tf.nn.conv3d(v, kernel, [1] * 5, "VALID"))
    path = saved_v2(lambda _, x: kept(tf.negative(grouped(x), "after")), tf.TensorSpec([1, 1, 1, 1, 2], name="x"))
    wanted = served(path, x=tf.ones([1, 1, 1, 1, 2]))
    assert run("eval", path, "--fill", "ones", "--json").values == [wanted.tolist()]
    traced = run("trace", path, "--fill", "ones", "--json")
    assert [row["stats"]["min"] for row in traced.json if row["type"] == "Neg"] == [wanted.min()]
    assert "ran whole" in traced.err
    assert run("diff", path, path, "--values", "--fill", "ones", "--json").json == []


@pytest.mark.parametrize(
    ("body", "x", "wanted"),
    [
        (lambda x: tf.cond(x > 0, lambda: 10.0, lambda: -10.0), -1, -10),
        (lambda x: tf.while_loop(lambda v: v < 4, lambda v: [v + 1], [x])[0], 1, 4),
        (lambda x: tf.switch_case(tf.cast(x, tf.int32), [lambda: 1.0, lambda: 2.0, lambda: 3.0]), 7, 3),
    ],
)
def test_a_feed_after_frozen_control_flow_leaves_that_alone(body, x, wanted):
    graph = frozen(lambda x: (lambda value: value + kept(tf.square(value, "h")))(body(x)))
    assert session_values(graph, "y:0", {"x:0": x, "h:0": 0}) == wanted
    with tfinspect.load(write(graph)) as model:
        assert model.eval("y", {"x": x, "h": 0}) == wanted


@pytest.mark.parametrize(("x", "wanted"), [(0, 0), (1, 5), (9, 5)])
def test_a_feed_in_a_frozen_case_counts_only_when_its_branch_is_taken(x, wanted):
    graph = frozen(lambda x: tf.switch_case(tf.cast(x, tf.int32), [lambda: x * 2, lambda: kept(tf.square(x, "h"))]))
    with tfinspect.load(write(graph)) as model:
        assert model.eval("y", {"x": x, "h": 5}) == wanted


def test_a_feed_keeps_an_earlier_assignment_that_the_result_reads(run):
    def body(module, x):
        module.v.assign(x * 5)
        return tf.multiply(module.v, 2.0, "h") + module.v

    path = saved_v2(body, SCALAR, v=tf.Variable(1.0))
    assert run("eval", path, "-f", "x=2", "-f", "h=20", "--json").values == [served(path, x=tf.constant(2.0))] == [30]
    assert run("eval", path, "-f", "h=20").fails(2, "needs a feed", "x")


def test_a_feed_steps_past_an_assignment_that_lacks_its_input_and_is_not_read(run):
    def body(module, x):
        module.v.assign(x)
        return tf.multiply(module.v, 2.0, "h") + 1

    result = run("eval", saved_v2(body, SCALAR, v=tf.Variable(1.0, name="mean")), "-f", "h=20", "--json")
    assert result.values == [21]
    assert "update mean" in result.err


@pytest.mark.parametrize("kind", ["static", "mutable", "dense", "saved twice"])
def test_an_anonymous_table_is_filled(run, kind):
    keys, values, anonymous = tf.constant([1, 2], tf.int64), [10, 20], {"experimental_is_anonymous": True}
    if kind == "mutable":
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int32, -1, **anonymous)
    elif kind == "dense":
        table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int32, -1, -2, -3, **anonymous)
    else:
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), -1, **anonymous)
    if kind in ("mutable", "dense"):
        table.insert(keys, values)
    path = saved_v2(lambda module, x: module.table.lookup(x), tf.TensorSpec([None], tf.int64, "x"), table=table)
    if kind == "saved twice":
        loaded = tf.saved_model.load(path)
        tf.saved_model.save(loaded, path := "again", loaded.signatures)
    wanted = served(path, x=tf.constant([1, 2, 3], tf.int64)).tolist()
    assert run("eval", path, "-f", "x=[1,2,3]", "--json").values == [wanted] == [[10, 20, -1]]


def test_a_defun_runs_the_effects_that_nothing_waits_for(run):
    def build():
        variable = v1.Variable(1.0, use_resource=True)

        @function.Defun(tf.float32)
        def bump(value):
            variable.assign_add(5.0)
            return value

        x = placeholder(())
        with tf.control_dependencies([bump(x)]):
            return {"x": x}, {"y": variable.read_value()}

    assert run("eval", saved_v1(build), "-f", "x=0", "--json").values == [6]


@pytest.mark.parametrize("nested", [False, True])
def test_a_declared_gradient_is_used(nested):
    def build():
        backward = function.Defun(tf.float32, tf.float32, func_name="backward")(lambda value, given: given * 7)
        square = function.Defun(tf.float32, grad_func=backward, func_name="square")(lambda value: value * value)
        forward = function.Defun(tf.float32, func_name="outer")(lambda value: square(value) * 2) if nested else square
        x = placeholder(())
        tf.identity(tf.gradients(forward(x), x)[0], "y")

    graph = graph_def(build)
    with tfinspect.load(write(graph)) as model:
        assert model.eval("y", {"x": 3}) == session_values(graph, "y:0", {"x:0": 3}) == 7 * (1 + nested)


@pytest.mark.parametrize("predicate", [2, 0, 0.5, b"", b"a", [False], np.zeros(0, np.float32)], ids=repr)
def test_an_if_takes_any_tensor_as_its_condition(predicate):
    def build():
        branches = [function.Defun(tf.float32)(body) for body in (lambda v: v + 1, lambda v: v - 1)]
        given = {"cond": tf.constant(predicate), "input": [placeholder(())], "Tout": [tf.float32]}
        tf.raw_ops.If(**given, then_branch=branches[0], else_branch=branches[1], name="y")

    graph = graph_def(build)
    with tfinspect.load(write(graph)) as model:
        assert model.eval("y", {"x": 5}) == session_values(graph, "y:0", {"x:0": 5})


def test_a_while_takes_an_integer_as_its_condition():
    def build():
        cond, body = (function.Defun(tf.int32)(each) for each in (lambda n: 3 - n, lambda n: n + 1))
        tf.raw_ops.While(input=[placeholder((), dtype=tf.int32)], cond=cond, body=body, name="y")

    graph = graph_def(build)
    with tfinspect.load(write(graph)) as model:
        assert model.eval("y", {"x": 0}) == session_values(graph, "y:0", {"x:0": 0}) == 3


def test_a_shuffled_dataset_is_the_same_in_both_models_of_a_diff(run):
    def body(_, x):
        return x * tf.cast(tf.data.Dataset.range(1000).shuffle(1000).batch(4).take(1).get_single_element(), tf.float32)

    path = saved_v2(body)
    assert run("diff", path, path, "--values", "--fill", "ones", "--json").json == []


@pytest.mark.parametrize("version", [1, 2])
def test_every_dtype_is_fetched_fed_and_traced_in_a_branch(version):
    names = [name for name in tfinspect.tensors.dtypes.NAMES if name not in ("resource", "variant", "string")]
    types = {name: tf.as_dtype(name) for name in names if hasattr(tf.dtypes.experimental, name) or hasattr(tf, name)}
    size = 1 << 14  # large enough to be left in the file

    def bits(array):  # ml_dtypes 0.3 leaves the spare half of a 4-bit integer's byte unset
        return array.tolist() if array.dtype.name in ("int4", "uint4") else array.tobytes()

    def build():
        def branch():
            for name in types:
                tf.constant(0.0, name=name)
            return tf.constant(1.0)

        tf.cond(placeholder((), dtype=tf.bool), branch, lambda: tf.constant(0.0), name="if")

    with control_flow(version):
        graph = graph_def(build)
    arrays = {name: (np.arange(size) % 2).astype(tfinspect.tensors.dtypes.named(name).numpy) for name in types}
    for each in [*graph.node, *(each for body in graph.library.function for each in body.node_def)]:
        if (name := each.name.rpartition("/")[2]) in types:
            tensor = each.attr["value"].tensor
            tensor.Clear()
            tensor.dtype = each.attr["dtype"].type = types[name].as_datatype_enum
            tensor.tensor_shape.dim.add(size=size)
            tensor.tensor_content = arrays[name].tobytes()
    with tfinspect.load(write(graph)) as model:
        for name, array in zip(types, model.eval(list(types), {"x": True}), strict=True):
            assert (array.dtype, bits(array)) == (arrays[name].dtype, bits(arrays[name])), name
        fed = {name: array[::-1] for name, array in arrays.items()}
        for name, array in zip(types, model.eval(list(types), {"x": True, **fed}), strict=True):
            assert bits(array) == bits(fed[name]), name
        traces = {each.output.op.name.rpartition("/")[2]: each for each in model.trace(list(types), {"x": True})}
        assert {name: traces[name].stats[:5] for name in types} == dict.fromkeys(types, (0, 1, 0.5, 0.5, size // 2))
