"""The commands that the REPL suggests must work."""

import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, MOOD, placeholder, v1, write

import tfinspect
from tfinspect.shell.banner import suggestions


def dense(x):
    with tf.name_scope("dense"):
        return tf.nn.relu(tf.matmul(x, tf.constant([[1.0, 2.0]] * 3, name="kernel")))


FAIL_ON_RANDOM = {
    "unknown rank": lambda: dense(placeholder()),
    "unknown width": lambda: dense(placeholder((None, None))),
    "batch built in": lambda: dense(tf.reshape(placeholder((None, 3)), (16, 3))),
    "parsed text": lambda: dense(tf.strings.to_number(placeholder((None, 3), dtype=tf.string))),
    "checked": lambda: dense(tf.debugging.check_numerics(tf.math.log(-placeholder((None, 3))), "bad")),
    "no weights": lambda: dense(placeholder((None, 3)) * v1.get_variable("scale", ())),
}


@pytest.mark.parametrize("build", FAIL_ON_RANDOM.values(), ids=FAIL_ON_RANDOM)
def test_no_eval_is_suggested_that_would_fail(build):
    assert [line for line in suggestions(tfinspect.load(write(build))) if line.startswith("eval")] == []


@pytest.mark.parametrize(("path", "last"), [(DIGITS, "eval conv1 "), (KERAS, "eval conv1 "), (MOOD, "io")])
def test_the_suggestions_run(run, path, last):
    lines = suggestions(tfinspect.load(path))
    assert lines[0] == "summary"
    assert lines[-1].startswith(last)
    assert run("repl", path, *(word for line in lines for word in ("-c", line))).fails(0)
