"""What cannot run says why, and can be stepped past."""

import tensorflow as tf
from graphs import chain, graph_def, node, placeholder, saved_v2, v1, write


def test_a_recursive_function_lists_and_can_be_stepped_past(run):
    @tf.function(autograph=False, input_signature=[tf.TensorSpec((), tf.int32)])
    def marker(n):
        return n + 100

    @tf.function(autograph=False, input_signature=[tf.TensorSpec((), tf.int32)])
    def factorial(n):
        return tf.cond(n > 1, lambda: n * marker(n - 1), lambda: 1)

    graph = graph_def(lambda: tf.identity(factorial(placeholder((), "n", tf.int32)), "y"))
    [name] = [f.signature.name for f in graph.library.function if "factorial" in f.signature.name]
    for each in (each for function in graph.library.function for each in function.node_def):
        if "f" in each.attr:
            each.attr["f"].func.name = name
    types = [row[1] for row in run("ls", write(graph)).rows]
    assert (len(types) < 30, types.count("Mul"), types.count("Sub")) == (True, 1, 1)  # the body is listed once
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


def test_stepping_past_python_code_inside_a_call(run):
    def serve(module, x):
        looked_up = tf.gather(module.table, tf.cast(x, tf.int32))
        return tf.negative(tf.py_function(lambda v: v, [looked_up], tf.float32, name="python"))

    path = saved_v2(serve, table=tf.Variable([1.0, 2.0]))
    assert run("eval", path, "-f", "x=[0]").fails(4, "Python code", "-f")
    assert run("eval", path, "-f", "python=[5]", "--json").values == [[-5]]


def test_a_dangling_input_can_be_stepped_past(run):
    graph = graph_def(chain)
    node(graph, "middle").input[0] = "gone"
    assert run("eval", write(graph), "y").fails(4, "gone:0", "-f middle=")


def test_channels_first_on_a_cpu_gets_a_clear_message(run, monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    path = write(lambda: tf.nn.max_pool2d(placeholder((1, 2, 4, 4)), 2, 2, "VALID", "NCHW", "pool"))
    assert run("eval", path, "--fill", "ones", "--device", "cpu").fails(4, "pool", "channels first", "--device gpu")


def test_a_failed_op_is_named_as_the_model_names_it(run):
    path = saved_v2(lambda _, x: tf.reshape(x, [5], "five"))
    result = run("eval", path, "-f", "x=[1,2]")
    assert result.fails(4, "PartitionedCall/five (Reshape) failed")
    assert "run1" not in result.err
