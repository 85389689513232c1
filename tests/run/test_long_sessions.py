"""A model that stays open does not grow with each question, and loses no state to stay small."""

import numpy as np
import psutil
import pytest
import tensorflow as tf
from graphs import control_flow, net, placeholder, saved_v2, write

import tfinspect
from tfinspect.backends.tensorflow.sessions import runner
from tfinspect.backends.tensorflow.sessions import session as renewal


def session_of(model):
    [session] = model._opened.backend._runner._sessions.values()
    return session


@pytest.fixture
def costly_nodes(monkeypatch):
    monkeypatch.setattr(renewal, "_SECONDS_FOR_A_NODE", 100)


def test_a_repeated_expression_adds_no_nodes_and_follows_its_names():
    with tfinspect.load(write(net)) as model:
        model.feed({"x": [[1, 2, 3]]})
        model.let("h", "x * 2")
        first, size = model.eval("h.sum() + 1"), session_of(model).size
        assert (first, model.eval("h.sum() + 1"), session_of(model).size) == (13, 13, size)
        model.let("h", "x * 3")
        assert model.eval("h.sum() + 1") == 19


def test_a_session_without_state_is_renewed(costly_nodes):
    with tfinspect.load(saved_v2(lambda module, x: {"y": x * module.w}, w=tf.Variable(3.0))) as model:
        sizes = []
        for number in range(8):
            assert model.eval(f"y + {number}", {"x": [2]}).tolist() == [6 + number]
            sizes.append(session_of(model).size)
    assert max(sizes) <= 2 * sizes[0]


def test_a_session_with_state_is_kept(costly_nodes):
    with tfinspect.load(saved_v2(lambda module, x: {"y": module.w.assign_add(1) * x}, w=tf.Variable(0.0))) as model:
        assert [model.eval(f"y + {number}", {"x": [1]})[0] - number for number in range(6)] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("version", [1, 2])
def test_strings_fed_to_a_loop_are_freed(version):
    def build():
        text = placeholder((None,), dtype=tf.string)
        add = lambda turn, total: (turn + 1, total + tf.strings.length(text[turn]))  # noqa: E731
        tf.identity(tf.while_loop(lambda turn, _: turn < 2, add, (0, 0))[1], "y")

    with control_flow(version), tfinspect.load(write(build)) as model:
        feeds, memory = {"x": np.array([b"a" * 5_000_000] * 2, object)}, []
        for _ in range(40):
            assert model.eval("y", feeds) == 10_000_000
            memory.append(psutil.Process(model._opened.backend.child._process.child.pid).memory_info().rss)
    assert memory[-1] - memory[9] < 100e6  # a leak would be 300 MB


def test_state_is_never_lost_in_silence(monkeypatch, caplog):
    with tfinspect.load(saved_v2(lambda module, x: {"y": module.w.assign_add(1) * x}, w=tf.Variable(0.0))) as model:
        assert model.eval("y", {"x": [1]}) == [1]
        monkeypatch.setattr(runner, "_MOST_NODES", 1)
        assert model.eval(model.tensor("key:x") + 1, {"x": [1]}) == [2]  # it reads no variable
    assert "start again from their saved values" in caplog.text
