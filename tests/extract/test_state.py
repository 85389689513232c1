"""Variables, tables and assets in what is written."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from extract.written import extracted, types_in, value_of
from graphs import MOOD, checkpointed, placeholder, saved_v1, saved_v2, v1

import tfinspect
from tfinspect.base import limits
from tfinspect.extract import building


def counter(module, x):
    return {"y": x * module.count.assign_add(1.0)}


@pytest.mark.parametrize("path", ["out.pb", "served"])
def test_a_vocabulary_goes_along(path):
    words = tf.constant(["good", "bad", "neither"])
    wanted = tf.saved_model.load(str(MOOD)).signatures["serving_default"](words)["score"]
    made = extracted(shutil.copytree(MOOD, "mood"), path=path)
    shutil.rmtree("mood")
    if path == "served":
        assert tf.saved_model.load(path).signatures["serving_default"](words=words)["score"] == wanted
    else:
        assert value_of(made, "score", words=words.numpy()) == wanted


def test_two_extracted_tables_of_one_name_load_side_by_side():
    def served(number):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [number]), -1)
        path = saved_v2(
            lambda m, x: {"y": m.table[x]}, tf.TensorSpec([], tf.int32, "x"), path=f"m{number}", table=table
        )
        return tf.saved_model.load(extracted(path, path=f"served{number}"))

    models = [served(5), served(6)]
    assert [each.signatures["serving_default"](x=tf.constant(1))["y"] for each in models] == [5, 6]


@pytest.mark.parametrize("dense", [False, True])
def test_a_mutable_table_keeps_its_saved_rows(dense):
    kinds = tf.lookup.experimental
    table = (
        kinds.DenseHashTable(tf.int64, tf.float32, 0, -1, -2)
        if dense
        else kinds.MutableHashTable("int64", "float32", 0)
    )
    table.insert(tf.constant([3, 1], tf.int64), [0.5, 2.0])
    path = saved_v2(lambda module, x: {"y": module.table[x]}, tf.TensorSpec([None], tf.int64, "x"), table=table)
    assert value_of(extracted(path), x=[1, 2, 3]).tolist() == [2, 0, 0.5]


def test_an_asset_that_is_read_whole_is_built_in():
    Path("gain.txt").write_text("2.5")

    def gained(module, x):
        return {"y": x * tf.strings.to_number(tf.io.read_file(module.asset.asset_path))}

    graph = extracted(saved_v2(gained, asset=tf.saved_model.Asset("gain.txt")), fold=False)
    shutil.rmtree("saved")
    assert value_of(graph, x=[2]).tolist() == [5]


def test_partitioned_variables():
    def build():
        parts = v1.fixed_size_partitioner(2)
        rows = v1.get_variable(
            "rows",
            shape=[4],
            dtype=tf.float64,
            initializer=v1.constant_initializer([0, 1]),
            partitioner=parts,
            use_resource=False,
        )
        tf.add(tf.convert_to_tensor(rows), placeholder((), dtype=tf.float64), "y")

    assert value_of(extracted(checkpointed(build), "y"), x=0).tolist() == [1, 2, 1, 2]


def test_changed_state_is_refused_in_a_graph_and_kept_in_a_savedmodel(run):
    path = saved_v2(counter, count=tf.Variable(1.0, name="count"))
    assert run("extract", path, "-o", "out.pb").fails(4, "count", "SavedModel")
    assert not Path("out.pb").exists()
    loaded = tf.saved_model.load(extracted(path, path="served"))
    assert [loaded.signatures["serving_default"](x=tf.ones(1))["y"] for _ in range(2)] == [2, 3]


def test_a_reference_variable_in_a_savedmodel():
    def build():
        x = placeholder(())
        return {"x": x}, {"y": x * v1.assign_add(v1.Variable(1.0, use_resource=False), 1.0)}

    path = extracted(saved_v1(build), path="served")
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, ["serve"], path)
        assert [session.run("y:0", {"x:0": 1}) for _ in range(2)] == [2, 3]


def test_earlier_runs_do_not_change_what_is_written():
    with tfinspect.load(saved_v2(counter, count=tf.Variable(1.0))) as model:
        assert model.eval("y", {"x": [1]}) == 2
        model.extract("served")
        assert model.eval("y", {"x": [1]}) == 3
    assert tfinspect.load("served").eval("y", {"x": [1]}) == 2


def test_a_variable_that_a_branch_picks_fills_itself():
    def picked(module, x):
        handle = tf.cond(x[0] > 0, lambda: module.a.handle, lambda: module.b.handle)
        return {"y": tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)}

    graph = extracted(saved_v2(picked, a=tf.Variable(1.0), b=tf.Variable(2.0)))
    assert "AssignVariableOp" in types_in(graph)
    assert [value_of(graph, x=[sign]) for sign in (1, -1)] == [1, 2]


def test_large_variables_stay_variables_in_a_savedmodel_and_overflow_a_graph(run, monkeypatch):
    monkeypatch.setattr(building, "_MOST_FROZEN_IN_SAVEDMODEL", 1000)
    monkeypatch.setattr(limits, "GRAPH_BYTES", 30_000)
    path = saved_v2(lambda module, x: {"y": x + tf.reduce_sum(module.rows)}, rows=tf.Variable(tf.ones(10_000)))
    assert run("extract", path, "-o", "out.pb").fails(4, "2 GiB", "SavedModel")
    loaded = tf.saved_model.load(extracted(path, path="served"))
    assert len(loaded.variables) == 1 and loaded.signatures["serving_default"](x=tf.ones(1))["y"] == 10_001


def test_a_stateful_layer_keeps_its_state_when_cut_by_name(run):
    import keras

    layers = [keras.layers.SimpleRNN(2, stateful=True, name="rnn"), keras.layers.Dense(1, name="head")]
    model, x = keras.Sequential([keras.Input(batch_shape=(1, 2, 1), name="x"), *layers]), tf.ones((1, 2, 1))
    model.export("model", input_signature=[tf.TensorSpec(x.shape, name="x")], verbose=False)
    assert run("extract", "model", "y=head", "-o", "out.pb").fails(4, "keeps no state")
    served = tf.saved_model.load(extracted("model", {"y": "head"}, path="served"))
    for _ in range(3):
        np.testing.assert_allclose(served.signatures["serving_default"](x=x)["y"], model(x), atol=1e-6)


@pytest.mark.parametrize("use_resource", [False, True])
def test_an_update_counts_only_for_the_outputs_of_a_tf1_signature_that_make_it(run, use_resource):
    """As a metric has a value, and an op that updates it."""

    def build():
        x, total = placeholder(()), v1.get_variable("total", initializer=3.0, use_resource=use_resource)
        value, inner = tf.multiply(total, 2, "value"), tf.add(total, x, "inner")
        return {"x": x}, {"value": value, "update": tf.identity(v1.assign(total, inner), "update")}

    path = saved_v1(build)
    for name in ("value", "y=value + 0"):
        result = run("extract", path, name, "-o", "value.pb")
        assert result.status == 0 and "only the signature's other outputs change" in result.err
        assert value_of(v1.GraphDef.FromString(Path("value.pb").read_bytes()), name.partition("=")[0]) == 6
    assert run("extract", path, "inner", "-o", "inner.pb").fails(4, "change total")
    assert run("extract", path, "inner", "-o", "served").status == 0
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, ["serve"], "served")
        assert [session.run("inner:0", {"x:0": 1}) for _ in range(2)] == [4, 5]
