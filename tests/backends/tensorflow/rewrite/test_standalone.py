"""A rewritten graph that stands alone: stock TensorFlow runs it, with no session of ours and no file of the model's."""

import shutil

import numpy as np
import psutil
import tensorflow as tf
from graphs import MOOD, placeholder, v1, write
from programs.generator import Program

import tfinspect
from tfinspect.backends.tensorflow.rewrite.build import rewrite
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand


def rewritten(path, fetch, feed, **how):
    before = psutil.Process().children()
    model = tfinspect.load(path)
    opened, fed = model._opened, model.output(feed)
    made = rewrite(
        TensorFlowDemand(opened.stored, opened.backend.state, [model.output(fetch)], [fed], (), **how), {fed: fed.dtype}
    )
    assert set(psutil.Process().children()) <= set(before)
    return made


def run_in_tensorflow(made, value):
    [input_name], [probe] = made.placeholders.values(), made.probes
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString(made.graph_def), name="")
        for stage in made.stages:
            session.run(stage.targets)
        return session.run(f"{probe.fetch}:0", {f"{input_name}:0": value})


def test_a_large_constant_is_written_in_full():
    weights = np.random.default_rng(0).random((100, 100), np.float32)
    path = write(lambda: tf.matmul(placeholder((1, 100)), weights, name="y"))
    result = run_in_tensorflow(rewritten(path, "y", "x"), np.ones((1, 100)))
    np.testing.assert_allclose(result[0], weights.sum(0), rtol=1e-5)
    assert np.array_equal(tf.make_ndarray(tfinspect.load(path).op("y/b").node.attr["value"].tensor), weights)


def test_variables_and_tables_need_no_checkpoint():
    made = rewritten(shutil.copytree(MOOD, "mood"), "score", "words")
    shutil.rmtree("mood")
    wanted = tf.saved_model.load(str(MOOD)).signatures["serving_default"](tf.constant(["good", "bad"]))["score"]
    assert run_in_tensorflow(made, ["good", "bad"]) == wanted


def test_calls_are_inlined():
    program = Program(3, kinds=("arithmetic", "read", "call", "while_loop"))
    made = rewritten(program.save(), "y", "x")
    assert not any("PartitionedCall" in node.op for node in v1.GraphDef.FromString(made.graph_def).node)
    wanted = tf.saved_model.load("program").signatures["serving_default"](x=program.x)["y"]
    np.testing.assert_allclose(run_in_tensorflow(made, program.x), wanted, rtol=1e-5)
