"""Shapes that come from the cache are never stale."""

import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, saved_v2, write

import tfinspect
from tfinspect.backends.tensorflow.inference import remembered


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    tfinspect.load(write(lambda: tf.constant(1), "warm.pb")).close()  # the definitions stay in this process
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def shape_and_start(path, name="y"):
    """The shape, and whether TensorFlow was started for it."""
    with tfinspect.load(path) as model:
        return model.output(name).shape, model._opened.backend.child._process is not None


def reshaped(rows):
    return write(lambda: tf.reshape(placeholder((12,)), [rows, -1], "y"))


def test_a_known_model_needs_no_tensorflow_under_any_name():
    assert shape_and_start(reshaped(3)) == ((3, 4), True)
    assert shape_and_start(Path("graph.pb").rename("moved.pb")) == ((3, 4), False)


def test_a_saved_model_with_large_constants_is_known_again():
    path = saved_v2(lambda _, x: {"y": tf.matmul(x, np.ones((3, 9000), np.float32))}, tf.TensorSpec([2, 3], name="x"))
    assert [shape_and_start(path), shape_and_start(path)] == [((2, 9000), True), ((2, 9000), False)]


def test_a_file_rewritten_with_the_same_size_and_time():
    before = os.stat(path := reshaped(3))
    assert shape_and_start(path)[0] == (3, 4)
    os.utime(reshaped(2), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (os.stat(path).st_size, os.stat(path).st_ino) == (before.st_size, before.st_ino)
    assert shape_and_start(path)[0] == (2, 6)


def test_a_shape_that_a_large_constant_decides_follows_that_constant():
    def build(rows):
        table = tf.constant(np.full(50_000, rows, np.int32))
        return write(lambda: tf.zeros(tf.constant(table.numpy())[:2], name="y"))

    assert shape_and_start(build(3))[0] in ((3, 3), (None, None))
    assert shape_and_start(build(2))[0] in ((2, 2), (None, None))


def test_another_tensorflow_is_asked_anew(monkeypatch):
    shape_and_start(path := reshaped(3))
    monkeypatch.setattr(remembered, "identity", lambda: "another installation")
    assert shape_and_start(path) == ((3, 4), True)


def test_a_damaged_answer_is_made_anew():
    shape_and_start(path := reshaped(3))
    for kept in Path("cache/tfinspect").glob("shapes-*"):
        kept.write_bytes(kept.read_bytes().replace(b"\x04", b"\x05"))
    assert shape_and_start(path) == ((3, 4), True)


def test_extract_leaves_no_shapes_of_its_drafts():
    def entries():
        return [entry.path for entry in tfinspect.cache_entries() if entry.kind == "shapes"]

    with tfinspect.load(saved_v2(lambda module, x: {"y": x * module.w}, w=tf.Variable(2.0))) as model:
        model.shapes()
        before = entries()
        model.extract("frozen.pb", verify=False)
    assert before and len(entries()) <= len(before) + 1  # the result is a model like any other
