"""Results held against saved ones."""

import tensorflow as tf
from graphs import (
    net,
    placeholder,
    write,
)

FEED = ("-f", "x=[[1,2,3]]")


def test_a_saved_output_that_is_gone_fails_unless_fetches_are_named(run):
    two = write(lambda: [tf.negative(x := placeholder(), "a"), tf.square(x, "b")], "two.pb")
    one = write(lambda: tf.negative(placeholder(), "a"), "one.pb")
    assert run("eval", two, *FEED, "--save", "two.npz").status == 0
    assert run("eval", two, *FEED, "--expect", "two.npz").status == 0
    assert run("eval", one, *FEED, "--expect", "two.npz").fails(1, "b:0", "no longer an output")
    assert run("eval", one, "a", *FEED, "--expect", "two.npz").status == 0


def test_expect(run):
    path = write(lambda: (net(), tf.constant(["a"], name="text"), tf.constant([2**53], tf.int64, name="id")))
    words = ("eval", path, "y", "text", "id")
    assert run(*words, *FEED, "--save", "first.npz").status == run(*words, *FEED, "--expect", "first.npz").status == 0
    drifted = ("-f", "x=[[1,2,3.5]]", "--expect", "first.npz")
    assert run(*words, *drifted).fails(1, "y:0", "worst at [0,2]: 9.0 became 11.0")
    assert run(*words, *drifted, "--atol", "2").status == 0
    assert run(*words, *FEED, "-f", f"id=[{2**53 + 1}]", "--expect", "first.npz").fails(1, "id:0")
    assert run("eval", path, "x", *FEED, "--expect", "first.npz").fails(1, "no such result")
