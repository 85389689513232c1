"""A diff whose values are too many to hold is run in stages, and gives what one run would."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, saved_v2, v1, write

import tfinspect
from tfinspect.compare import stages
from tfinspect.process.shared import SharedMemory

FEED = ("-f", "x=random", "--shape", "x=[4,8]")


def residual(x, scale):
    for block in range(6):
        left, right = tf.split(tf.matmul(x, np.eye(8, dtype=np.float32) * (scale if block == 2 else 1.5)), 2, 1)
        x = tf.tanh(tf.concat([right, left], 1)) + tf.reshape(x, tf.shape(x))
    return x


def frozen(name, scale):
    return write(lambda: tf.identity(residual(placeholder((None, 8)), scale), "y"), name)


def with_calls_and_a_variable(name, scale):
    inner, spec = tf.function(residual, autograph=False), tf.TensorSpec([None, 8], name="x")
    return saved_v2(lambda m, x: inner(inner(x * m.w, 1.5) * m.w, scale), spec, path=name, w=tf.Variable(0.1))


def with_chance(name, scale):
    return write(lambda: residual(placeholder((None, 8)) + tf.random.uniform([8]), scale), name)


def with_an_update(name, scale):
    def compute(module, x):
        module.w.assign_add(1)
        return residual(x * module.w, scale) * module.w

    return saved_v2(compute, tf.TensorSpec([None, 8], name="x"), path=name, w=tf.Variable(2.0))


def with_a_branch(name, scale):
    def build():
        x = placeholder((None, 8))
        return residual(v1.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: -x), scale)

    return write(build, name)


@pytest.mark.parametrize(
    ("save", "is_staged"),
    [
        (frozen, True),
        (with_calls_and_a_variable, True),
        (with_chance, False),
        (with_an_update, False),
        (with_a_branch, False),
    ],
)
def test_stages_change_no_answer(run, monkeypatch, save, is_staged):
    words = ("diff", save("a", 1.5), save("b", 1.25), "--values", *FEED, "--json")
    whole, runs, evaluate = run(*words), [], stages.evaluate
    monkeypatch.setattr(stages, "STAGE_BYTES", 512)
    monkeypatch.setattr(stages, "evaluate", lambda *given: runs.append(given) or evaluate(*given))
    assert (run(*words), len(runs) > 4) == (whole, is_staged)
    assert sum(change["kind"] == "value" for change in whole.json) > 20


def test_a_small_feed_with_large_values_is_staged(run, monkeypatch):
    def embedding(name, scale):
        table = np.ones((2, 8), np.float32)
        return write(lambda: residual(tf.gather(table, tf.tile(placeholder((1,), dtype=tf.int32), [64])), scale), name)

    runs, evaluate = [], stages.evaluate
    monkeypatch.setattr(stages, "STAGE_BYTES", 8192)
    monkeypatch.setattr(stages, "evaluate", lambda *given: runs.append(given) or evaluate(*given))
    assert run("diff", embedding("a", 1.5), embedding("b", 1.25), "--values", "-f", "x=[1]").status == 1
    assert len(runs) > 4


def branching(name, seed, scale):
    """Random ops over values of several sizes, some of which are read many stages later."""

    def build():
        rng, values = np.random.default_rng(seed), [placeholder((None, 8))]
        for _ in range(25):
            a, b = values[-1], values[rng.integers(len(values))]
            choices = [
                lambda a, b: tf.tanh(a * scale) + b,
                lambda a, b: tf.concat([a, b], 1)[:, 3:11],
                lambda a, b: tf.cast(tf.cast(a * 50, tf.int16), tf.float32) / 40 - tf.identity(b),
                lambda a, b: tf.where(a > 0, b, tf.reduce_mean(a, 0)),
                lambda a, b: tf.transpose(tf.transpose(tf.sin(a))) * b,
            ]
            with tf.control_dependencies([values[rng.integers(len(values))]] * int(rng.random() < 0.2)):
                values.append(choices[rng.integers(len(choices))](a, b))
        return tf.identity(values[-1] * scale, "y")

    return write(build, name)


@pytest.mark.parametrize(("seed", "stages_held"), [(0, 4), (1, 4), (2, 4), (3, 4), (4, 1), (5, 1), (6, 0)])
def test_values_in_shared_memory_are_tensorflows(monkeypatch, seed, stages_held):
    """With less memory, some values or all come through the pipe. A span is reused many times in one diff."""
    paths, x = [branching("a", seed, 1.5), branching("b", seed, 1.25)], np.random.default_rng(seed).random((5003, 8))
    monkeypatch.setattr(stages, "STAGE_BYTES", 400_000)
    monkeypatch.setattr(stages, "_STAGES_HELD", stages_held)
    spans, bytes_at = [], SharedMemory.bytes_at
    monkeypatch.setattr(SharedMemory, "bytes_at", lambda self, span: spans.append(span) or bytes_at(self, span))
    with tfinspect.load(paths[0]) as model:
        for _ in range(2):  # the second diff has other memory, perhaps under the same path
            changes = [each for each in model.diff(paths[1], {"x": x}, values=True) if each.kind == "value"]
    assert len(changes) > 10
    assert (len(spans) > len(set(spans))) == (stages_held > 0 and sys.platform == "linux")
    as_stored = v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
    for side, path in enumerate(paths):
        with tf.Graph().as_default(), v1.Session(config=as_stored) as session:
            tf.import_graph_def(v1.GraphDef.FromString(Path(path).read_bytes()), name="")
            wanted = session.run([each.name for each in changes], {"x:0": x})
        for change, array in zip(changes, wanted, strict=True):
            np.testing.assert_array_equal(change.arrays[side], array, change.name)
