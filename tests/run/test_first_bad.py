"""The first bad value inside loops, expressions over their turns, and what a trace saves."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import DIGITS, kept, load_with_control_flow, placeholder, saved_v2, write

import tfinspect
from tfinspect.run import tracing

VERSIONS = pytest.mark.parametrize("version", [1, 2])


def loop(turns, body, value):
    step = lambda n, v: (n + 1, body(n, v))  # noqa: E731
    return tf.while_loop(lambda n, _: n < turns, step, (tf.constant(0.0), value))[1]


def late_pole():
    tf.identity(loop(60, lambda n, v: tf.minimum(v + tf.realdiv(1.0, n - 41, "pole"), 9), placeholder(())), "y")


@VERSIONS
def test_a_bad_value_past_the_cap_is_found_with_its_iteration(version):
    with load_with_control_flow(version, late_pole) as model:
        found = model.first_bad("y", {"x": 0}, max_iterations=5)
    assert (found.name.rpartition("/")[2], found.iteration) == ("pole:0", 41)
    assert [each.stats.min for each in found.inputs] == [1, 0]


def test_a_search_that_cannot_keep_every_turn_refuses(monkeypatch):
    monkeypatch.setattr(tracing, "_MOST_SUMMARIES", 1)
    with load_with_control_flow(2, late_pole) as model:
        with pytest.raises(tfinspect.Error, match="max_iterations"):
            model.first_bad("y", {"x": 0}, max_iterations=5)
        assert model.first_bad("y", {"x": 0}, max_iterations=50).iteration == 41


@VERSIONS
@pytest.mark.parametrize("holder", ["branch", "call", "loop"])
def test_the_cause_in_an_earlier_turn_comes_before_its_victim(version, holder):
    def cause(n, v):
        return v + kept(tf.realdiv(1.0, n - 3, "cause"))

    hold = {
        "branch": lambda n, v: tf.cond(n > 1, lambda: cause(n, v), lambda: v),
        "call": tf.function(cause, autograph=False),
        "loop": lambda n, v: loop(2, lambda _, inner: cause(n, inner), v),
    }[holder]

    def build():
        tf.identity(loop(6, lambda n, v: hold(n, tf.subtract(v, v, "victim")), placeholder(())), "y")

    with load_with_control_flow(version, build) as model:
        found = model.first_bad("y", {"x": 1})
    assert (found.name.rpartition("/")[2], found.turns) == ("cause:0", (3, 0) if holder == "loop" else (3,))


@VERSIONS
def test_an_expression_pairs_only_values_of_one_turn(version):
    def body(n, v):
        index = tf.add(n, 0.0, "index")
        odd, even = lambda: kept(tf.add(index, 10.0, "odd")), lambda: kept(tf.add(index, 20.0, "even"))
        return v + tf.cond(n % 2 > 0, odd, even) + tf.cond(n >= 0, lambda: kept(tf.add(n, 5.0, "always")), lambda: n)

    with load_with_control_flow(version, lambda: loop(4, body, placeholder(()))) as model:
        with pytest.raises(tfinspect.Error, match="different branches"):
            model.run("odd - even", {"x": 0})
        assert model.run("always - index", {"x": 0})[0].iterations == [5] * 4


def test_a_trace_saves_the_run_that_it_shows(run):
    path = saved_v2(lambda module, x: kept(tf.multiply(x, module.n.assign_add(1.0), "h")), n=tf.Variable(0.0))
    [row] = run("trace", path, "-t", "Mul", "-f", "x=[3]", "--save", "h.npy", "--json").json
    assert [row["stats"]["max"]] == np.load("h.npy").tolist() == [3]


def test_the_first_bad_value_is_saved_from_its_own_turn():
    with load_with_control_flow(2, late_pole) as model:
        found = model.first_bad("y", {"x": 0}, save="bad.npz")
    saved = np.load("bad.npz")
    assert [saved[each.name] for each in (found, *found.inputs)] == [np.inf, 1, 0]


def test_a_trace_of_one_output_is_saved_as_a_picture(run):
    words = ("trace", DIGITS, "--fill", "random", "--save", "a.png")
    assert run(*words).fails(2, "one tensor")
    assert run(*words, "conv1/Relu").status == 0
    run("eval", DIGITS, "conv1/Relu", "--fill", "random", "--save", "b.png")
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


def test_no_choice_of_ops_hides_a_bad_value_in_silence(run):
    words = ("trace", saved_v2(lambda _, x: {"y": tf.math.log(-x, "culprit")}), "--first-bad", "-f", "x=[1]")
    assert run(*words, "--raw", "--json").json[0]["name"].endswith("culprit:0")
    narrowed = run(*words, "-t", "Neg", "--format", "table")
    assert narrowed.fails(0, "culprit:0 makes NaN or Inf") and "None of the chosen ops" in narrowed.out
    assert run(*words, "culpirt").fails(2, "among those to search")


def test_a_pipe_gets_the_finding_in_words_on_stderr(run):
    result = run("trace", write(lambda: tf.math.log(placeholder((3,)), "log")), "--first-bad", "-f", "x=[1,-1,-2]")
    assert (result.status, result.err) == (1, "log:0 (Log) first makes 2 NaN.\n")
