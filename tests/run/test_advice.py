"""A failed run gets the diagnosis of `check`, and no advice that cannot mend it."""

import pytest
import tensorflow as tf
from graphs import chain, checkpointed, graph_def, node, placeholder, v1, write

import tfinspect
from tfinspect.backends.tensorflow.sessions import failures


def failure(run, *words):
    result = run("eval", *words)
    assert result.status == 4, result.err
    return result.err


def test_a_malformed_op_gets_the_finding_of_check(run):
    graph = graph_def(lambda: tf.add(placeholder(), tf.constant(1.0, name="one"), "y"))
    node(graph, "one").input.append("x")
    told = failure(run, write(graph), "y", "-f", "x=1")
    assert "invalid-op at one: Const takes 0 inputs, but has 1" in told
    assert "file" not in told


def test_a_wrong_dtype_is_the_models_fault(run):
    graph = graph_def(lambda: (tf.add(placeholder(), 1.0, "y"), tf.constant(1, name="whole")))
    node(graph, "y").input[1] = "whole"
    assert "type-mismatch at y" in failure(run, write(graph), "y", "-f", "x=1")


def test_a_cycle_is_named(run):
    graph = graph_def(lambda: tf.negative(tf.add(placeholder(), 1.0, "sum"), "y"))
    node(graph, "sum").input[1] = "y"
    assert "in a cycle that is no loop" in failure(run, write(graph), "y", "-f", "x=1")


def test_the_feeds_are_blamed_only_where_others_could_work(run):
    def build():
        tf.matmul(placeholder((None, None)), tf.ones((3, 3)), name="free")
        tf.matmul(placeholder((1, 3), "fixed"), tf.ones((3, 3)), name="broken")
        tf.ones((2, 2), name="small")

    graph = graph_def(build)
    node(graph, "broken").input[1] = "small"
    told = failure(run, write(graph), "free", "-f", "x=[[1,2]]")
    assert ("fed to x" in told, "channels first" in told) == (True, False)
    told = failure(run, write(graph), "broken", "--fill", "ones")
    assert ("shape-conflict at broken" in told, "fed to" in told) == (True, False)


def test_a_channels_last_op_is_not_taken_for_channels_first(run):
    path = write(lambda: tf.nn.conv2d(placeholder(), tf.ones((1, 1, 3, 1)), 1, "SAME", name="y"))
    assert "channels first" not in failure(run, path, "y", "-f", "x=[[[[1,2]]]]")


def test_an_assertion_gets_no_advice_from_its_own_words(run):
    def build():
        x = placeholder(())
        with tf.control_dependencies([tf.raw_ops.Assert(condition=x > 0, data=["Queue not found: out of memory"])]):
            tf.identity(x, "y")

    assert failure(run, write(build), "y", "-f", "x=-1").endswith("[Queue not found: out of memory].\n")


def test_an_empty_table_is_diagnosed(run):
    def build():
        table = v1.lookup.StaticHashTable(v1.lookup.KeyValueTensorInitializer([1], [10]), -1)
        tf.identity(table.lookup(placeholder(dtype=tf.int32)), "y")

    path = write(v1.graph_util.extract_sub_graph(graph_def(build), ["y"]))
    assert "unfilled-table at hash_table" in failure(run, path, "y", "-f", "x=[1]")


def test_an_op_for_other_hardware_is_diagnosed(run):
    path = write(lambda: tf.raw_ops.TPUOrdinalSelector(name="y"))
    assert "other-platform at y: TPUOrdinalSelector needs a TPU" in failure(run, path, "y")


def test_stepping_past_an_op_with_two_outputs_works(run):
    path = write(lambda: tf.add(*tf.split(placeholder(), 2, name="halves"), name="y"))
    advice = failure(run, path, "y", "-f", "x=[1,2,3]").partition("past it: ")[2]
    assert run("eval", path, "y", *advice.replace("VALUE", "2").split(), "--json").values == [4]


def test_a_saver_without_a_checkpoint_asks_for_one(run):
    def build():
        table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0, name="table")
        tf.identity(table.lookup(placeholder(dtype=tf.int64)) * v1.Variable(1.0), "y")

    prefix = checkpointed(build)
    path = write(graph_def(lambda: (build(), v1.train.Saver())))
    told = failure(run, path, "y", "-f", "x=[1]")
    assert ("--checkpoint" in told, "--allow" in told) == (True, False)
    assert run("eval", path, "y", "-f", "x=[1]", "--checkpoint", prefix, "--json").values == [[-2]]


def explained(report, device="CPU"):
    with tfinspect.load(write(chain)) as model:
        return str(failures.explain(report, {}, model._opened.stored, failures.Setting(False, device, ())))


def test_only_a_gpu_that_is_out_of_memory_suggests_the_cpu():
    report = (
        "OOM when allocating tensor with shape[16777216,16777216] and type float"  # a real one takes 10 s of retries
    )
    assert "device='cpu'" in explained(report, "GPU")
    assert explained(report).endswith("There is not enough memory.")


def xla_report(function):
    with tf.Graph().as_default(), v1.Session() as session, pytest.raises(tf.errors.OpError) as raised:
        x = placeholder(())
        session.run(tf.function(function, jit_compile=True)(x), {x: 9})
    return raised.value.message


def test_what_xla_cannot_compile_is_named_briefly():
    told = explained(xla_report(lambda x: tf.strings.length(tf.as_string(x, name="text"))))
    assert (
        told
        == "XLA cannot compile a call: it does not support text (AsString). Export the model without jit_compile=True."
    )
    told = explained(xla_report(lambda x: tf.range(tf.cast(tf.random.uniform(()) * x, tf.int32), name="count")))
    assert "of count (Range) must be known when it compiles. Export" in told
