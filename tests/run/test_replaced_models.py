"""A model whose files change while it is open."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import checkpointed, placeholder, saved_v2, scaled, write

import tfinspect
from tfinspect.backends.tensorflow.sessions.session import Session

X = {"x": [1]}


def changed():
    return pytest.raises(tfinspect.RunError, match=r"changed after it was opened.*Open the model again")


def two_weights(value, path):
    a, b = tf.Variable(value, name="a"), tf.Variable(value, name="b")
    return saved_v2(lambda module, x: {"p": x * module.a, "q": x * module.b}, path=path, a=a, b=b)


def overwrite(source, target):
    """In place, and with the old date: only the time of the inode shows it."""
    before = os.stat(target)
    Path(target).write_bytes(Path(source).read_bytes())
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_weights(how):
    for name in os.listdir("new/variables"):
        how(f"new/variables/{name}", f"old/variables/{name}")


@pytest.mark.parametrize("how", [overwrite, os.replace])
def test_new_weights_never_reach_the_old_model(how, caplog):
    two_weights(2.0, "old"), two_weights(5.0, "new")
    with tfinspect.load("old") as model, tfinspect.load("old") as unused:
        assert model.eval("p", X) == 2
        replace_weights(how)
        for read in (lambda: model.eval("q", X), lambda: model.weight_value("b"), unused.weights):
            with changed():
                read()
        assert model.eval("p", X) == 2
        assert "still the old model's" in caplog.text
    with tfinspect.load("old") as model:
        assert model.eval("q", X) == 5


def test_weights_that_change_during_a_run_are_not_kept(monkeypatch):
    two_weights(2.0, "old"), two_weights(5.0, "new")
    real = Session.run
    monkeypatch.setattr(Session, "run", lambda *args: (replace_weights(overwrite), real(*args))[1])
    with tfinspect.load("old") as model:
        for _ in range(2):
            with changed():
                model.eval("p", X)


@pytest.mark.parametrize("how", [overwrite, os.replace])
def test_large_constants_are_not_read_from_a_new_file(how):
    for value, path in ((2, "old.pb"), (5, "new.pb")):
        write(lambda v=value: tf.multiply(placeholder(), np.arange(5000, dtype="f") * v, "y"), path)
    with tfinspect.load("old.pb") as model:
        how("new.pb", "old.pb")
        with changed():
            model.eval("y", X)


def test_a_new_vocabulary_is_not_read():
    Path("words.txt").write_text("a\nb\n")
    source = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
    spec = tf.TensorSpec([None], tf.string, "x")
    saved_v2(lambda module, x: module.table.lookup(x), spec, table=tf.lookup.StaticHashTable(source, -1))
    with tfinspect.load("saved") as model:
        Path("saved/assets/words.txt").write_text("c\nb\na\n")
        with changed():
            model.eval("output_0", {"x": ["a"]})


def test_a_missing_checkpoint_may_be_supplied_unless_the_graph_is_new_too():
    checkpointed(scaled)
    Path("copy").mkdir()
    shutil.copy("training/model.meta", "copy")
    with tfinspect.load("copy/model.meta") as model, tfinspect.load("copy/model.meta") as late:
        shutil.copytree("training", "copy", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.meta"))
        assert model.eval("scaled", X) == 4
        os.replace("training/model.meta", "copy/model.meta")
        with changed():
            late.eval("scaled", X)


def test_a_graph_that_is_held_whole_outlives_its_file():
    with tfinspect.load(write(lambda: tf.negative(placeholder(), "y"))) as model:
        os.remove("graph.pb")
        assert (model.eval("y", X), model.info().bytes > 0) == (-1, True)
