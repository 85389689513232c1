"""`--save --every-iteration`, and `--expect` on what it writes."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, write

import tfinspect
from tfinspect.base.errors import UsageError


def countdown():
    """From n, `left` goes down to 0 and `rest` gets shorter. So the last iteration is the same for every n."""

    def body(n):
        left = tf.subtract(n, 1, name="left")
        return left + tf.size(tf.range(left, name="rest")) * 0

    tf.while_loop(lambda n: n > 0, body, [placeholder((), "n", tf.int32)])


@pytest.fixture
def model():
    with tfinspect.load(write(countdown)) as loaded:
        yield loaded


def test_every_iteration_is_saved_and_held_to(model):
    def values(n, **how):
        return model.run("left", {"n": n}, **how)

    name = values(3)[0].name
    for path in ("all.npz", "all.npy"):
        model.save_values(path, values(3), every_iteration=True)
        assert model.expect(path, values(3), complete=True) == []
        assert "in iteration 0" in model.expect(path, values(4))[0].detail
        with pytest.raises(UsageError, match="max_iterations"):
            model.expect(path, values(3, max_iterations=1))
    assert np.load("all.npy").tolist() == [2, 1, 0]
    assert dict(np.load("all.npz")) == {name: 0, f"{name}#0": 2, f"{name}#1": 1, f"{name}#2": 0}
    np.save("short.npy", [2, 1])
    assert model.expect("short.npy", values(3))[0].detail == "it ran 3 times, not 2"


def test_iterations_that_cannot_all_be_saved_leave_no_file(model):
    with pytest.raises(UsageError, match="do not stack"):
        model.save_values("no.npy", model.run("rest", {"n": 3}), every_iteration=True)
    with pytest.raises(UsageError, match="max_iterations"):
        model.save_values("no.npz", model.run("left", {"n": 9}, max_iterations=2), every_iteration=True)
    assert not list(Path().glob("no.*"))


def test_the_flag(run):
    call = ("eval", write(countdown), "rest", "-f", "n=3")
    assert run(*call, "--save", "last.npz").fails(0, "--every-iteration keeps them all")
    assert run(*call, "--save", "all.npz", "--every-iteration").fails(0, "Wrote 4 arrays")
    assert run(*call, "--every-iteration").fails(2, "--save FILE.npz")
