"""A graph that has no saver ops, given a checkpoint."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, v1, write

WEIGHT = np.arange(35, dtype=np.float32).reshape(7, 5)


def saved_apart(build):
    """Write the graph before a saver is added to it. `build` returns the ops that give it its state."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        fill = build()
        write(graph.as_graph_def())
        session.run(v1.global_variables_initializer())
        session.run(fill)
        return ["graph.pb", "y", "--checkpoint", v1.train.Saver().save(session, "./model", write_meta_graph=False)]


@pytest.mark.parametrize(("axis", "parts", "resource"), [(0, 3, False), (1, 2, True), (0, 1, True)])
def test_a_partitioned_variable_is_restored(run, axis, parts, resource):
    def build():
        how = {"partitioner": v1.fixed_size_partitioner(parts, axis), "use_resource": resource}
        tf.identity(v1.get_variable("scope/w", initializer=tf.constant(WEIGHT), **how), "y")
        return []

    assert run("eval", *saved_apart(build), "--json").values == [WEIGHT.tolist()]


def table_graph(kind):
    def build():
        with tf.name_scope("lookups"):
            table = kind(name="words")
        tf.identity(table.lookup(placeholder((None,), dtype=tf.int64)), "y")
        return table.insert(tf.constant([1], tf.int64), [10.0])

    return build


@pytest.mark.parametrize("dense", [False, True])
def test_a_mutable_table_is_restored(run, dense):
    def kind(name):
        tables = tf.lookup.experimental
        if dense:
            return tables.DenseHashTable(tf.int64, tf.float32, -1.0, -2, -3, name=name)
        return tables.MutableHashTable(tf.int64, tf.float32, -1.0, name=name)

    words = saved_apart(table_graph(kind))
    assert run("eval", *words, "-f", "x=[1,2]", "--json").values == [[10, -1]]


def test_a_table_that_the_checkpoint_has_under_another_name_is_refused(run):
    mutable = tf.lookup.experimental.MutableHashTable
    words = saved_apart(table_graph(lambda name: mutable(tf.int64, tf.float32, -1.0, name=name)))
    with tf.Graph().as_default() as graph:
        table_graph(lambda name: mutable(tf.int64, tf.float32, -1.0, name="renamed"))()
    write(graph.as_graph_def())
    assert run("eval", *words, "-f", "x=[1]").fails(4, "no value for", "renamed")
