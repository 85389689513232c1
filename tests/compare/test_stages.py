"""A diff whose values are too many to hold is run in stages, and gives what one run would."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, saved_v2, v1, write

from tfinspect.compare import stages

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
