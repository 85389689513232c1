"""Lookup tables, and the files that fill them."""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from graphs import placeholder, saved_v2, write

WORDS = tf.TensorSpec([None], tf.string, "x")


def file_table(path):
    index = tf.lookup.TextFileIndex
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(path, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER), -1
    )


def test_assets_follow_a_moved_model_and_a_missing_one_is_named(run):
    Path("words.txt").write_text("a\nb\n")
    saved_v2(lambda module, x: module.table.lookup(x), WORDS, table=file_table("words.txt"))
    Path("words.txt").unlink()
    shutil.move("saved", "moved é")
    assert run("eval", "moved é", "-f", 'x=["b","z"]', "--json").values == [[1, -1]]
    assert run("check", "moved é", "--strict").status == 0
    Path("moved é/assets/words.txt").unlink()
    assert run("eval", "moved é", "-f", 'x=["b"]').fails(4, "words.txt", "missing")
    assert [finding["rule"] for finding in run("check", "moved é", "--json").json] == ["missing-asset"]


def test_tables_in_a_frozen_graph(run):
    def build():
        x = placeholder((None,), dtype=tf.string)
        tf.identity(tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [5]), 0).lookup(x), "listed")
        tf.identity(file_table("/old/machine/words.txt").lookup(x), "filed")

    path = write(build)
    assert run("eval", path, "listed", "-f", "x=a", "--json").values == [[5]]
    assert run("eval", path, "filed", "-f", "x=b").fails(4, "--allow")
    Path("assets").mkdir()
    Path("assets/words.txt").write_text("a\nb\n")
    assert run("eval", path, "filed", "-f", "x=b", "--json").values == [[1]]


def test_a_mutable_table_is_restored_without_the_other_variables(run):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    table.insert(["a"], tf.constant([9], tf.int64))
    saved_v2(lambda module, x: module.table.lookup(x), WORDS, table=table, other=tf.Variable(tf.ones(100)))
    shard = Path("saved/variables/variables.data-00000-of-00001")
    shard.write_bytes(shard.read_bytes().replace(np.ones(100, np.float32).tobytes(), bytes(400)))
    assert run("eval", "saved", "-f", "x=a", "--json").values == [[9]]
