"""Each rule of `check`: a model where it fires, and a near one where it must not."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import (
    DIGITS,
    KERAS,
    MOOD,
    checkpointed,
    graph_def,
    keras_mlp,
    net,
    node,
    placeholder,
    saved_v1,
    saved_v2,
    scaled,
    v1,
    write,
    write_text,
)
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tfinspect.backends.findings import LEVELS

VERSION = tf.version.GRAPH_DEF_VERSION
CONTRACT_1 = Path(__file__).with_name("contract_v1.json")


def edited(change):
    def make(bad):
        graph = graph_def(net)
        change(graph, bad)
        return [write(graph)]

    return make


def set_input(name, slot, good, wrong):
    return edited(lambda graph, bad: node(graph, name).input.__setitem__(slot, wrong if bad else good))


def removed(graph, bad):
    graph.versions.producer = 27 if bad else 6
    top = graph.node.add(name="top", op="TopK", input=["x"])
    top.attr["T"].type, top.attr["k"].i = 1, 1


def keras_saved(bad):
    tf.saved_model.save(keras_mlp(), "saved") if bad else keras_mlp().export("saved")
    return ["saved"]


def with_asset(bad):
    Path("a.txt").write_text("a")
    saved_v2(lambda module, _: tf.io.read_file(module.asset), asset=tf.saved_model.Asset("a.txt"))
    if bad:
        Path("saved/assets/a.txt").unlink()
    return ["saved"]


def unsigned(bad):
    tf.saved_model.save(tf.Module(), "saved") if bad else saved_v2(lambda _, x: x)
    return ["saved"]


def normalising(bad):
    def serve(_, x):
        return v1.nn.fused_batch_norm(x, [1.0], [0.0], [0.0], [1.0], is_training=bad)[0]

    return [saved_v2(serve, tf.TensorSpec((1, 2, 2, 1), name="x"))]


def only(bad):
    Path("ops.txt").write_text(
        "# permitted\nPlaceholder, Const MatMul Relu\nSplit\nNoOp\nAddV2\n" + "ConcatV2" * (not bad)
    )
    return [write(net), "--only-ops", "ops.txt"]


def half_listed(bad):
    def build():
        x, extra = placeholder((2,)), placeholder((2,), "extra")
        return {"x": x} | ({} if bad else {"extra": extra}), {"y": x + extra}

    return [saved_v1(build)]


def looking_up():
    table = v1.lookup.StaticHashTable(v1.lookup.KeyValueTensorInitializer([1], [10]), -1)
    x = placeholder((None,), dtype=tf.int32)
    return {"x": x}, {"y": tf.identity(table.lookup(x), "y")}


def frozen_table(bad):
    graph = graph_def(lambda: (looking_up(), v1.tables_initializer("init")))
    return [write(v1.graph_util.extract_sub_graph(graph, ["y"] if bad else ["y", "init"]))]


def compiled_for(graph, bad):
    module = graph.node.add(name="module", op="XlaCallModule")
    module.attr["version"].i, module.attr["module"].s = 9, b""
    for name in ("Sout", "Tout", "Tin"):
        module.attr[name].list.SetInParent()
    module.attr["platforms"].list.s.extend([b"CUDA", b"TPU" if bad else b"CPU"])


def summed(compiled):
    def serve(_, x):
        add_up = tf.function(
            lambda v: tf.raw_ops.SegmentSumV2(data=v, segment_ids=[0, 0], num_segments=1), jit_compile=compiled
        )
        return add_up(x)

    return [saved_v2(serve)]


def with_vocabulary(bad):
    Path("words.txt").write_text("a\nb\n")
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1, 2), -1)
    path = saved_v2(lambda module, x: module.table.lookup(x), tf.TensorSpec([1], tf.string), table=table)
    Path(path, "assets/words.txt").write_text("a\n" if bad else "c\nd\n")
    return [path]


def iterating(bad):
    starts = []

    def build():
        iterator = v1.data.make_initializable_iterator(tf.data.Dataset.from_tensors(1.0))
        starts.append(iterator.initializer)
        return {"x": (x := placeholder(()))}, {"y": x + iterator.get_next()}

    return [saved_v1(build, main_op=lambda: tf.group([] if bad else starts))]


ELSEWHERE = {"unsafe-layer", "unsupported-op", "too-much-memory", "other-values", "cpu-fallback"}
RULES = [
    ("unfed-input", half_listed),
    ("unfilled-table", frozen_table),
    ("unfilled-table", lambda bad: [saved_v1(looking_up, **({} if bad else {"main_op": v1.tables_initializer}))]),
    ("too-new", edited(lambda graph, bad: setattr(graph.versions, "min_consumer", VERSION + bad))),
    ("too-new", edited(lambda graph, bad: graph.versions.bad_consumers.append(VERSION if bad else VERSION - 1))),
    ("invalid-text", lambda bad: [write_text('node { name: "a" ' + 'op: "ReadFile" ' * bad + 'op: "NoOp" }')]),
    ("odd-tags", lambda bad: [saved_v1(scaled, tag_sets=["serve" if bad else ["serve", "a"]])]),
    ("other-platform", edited(compiled_for)),
    ("other-platform", lambda bad: summed(compiled=not bad)),
    ("other-platform", lambda bad: [write(lambda: tf.raw_ops.TPUOrdinalSelector() if bad else net())]),
    ("other-platform", lambda bad: [write(lambda: tf.nn.lrn(placeholder(dtype=tf.bfloat16 if bad else tf.float32)))]),
    ("no-signature", lambda bad: [saved_v2(lambda _, x: {} if bad else x)]),
    ("unsafe-op", lambda bad: [write(lambda: (tf.io.read_file if bad else tf.strings.length)("a"))]),
    ("dangling-input", set_input("twice", 0, "split:0", "split:2")),
    ("dangling-input", set_input("twice", 2, "^x", "^gone")),
    ("duplicate-name", edited(lambda graph, bad: graph.node.add(name="guard" if bad else "other", op="NoOp"))),
    ("type-mismatch", set_input("twice", 0, "split:0", "y/axis")),
    ("shape-conflict", set_input("twice", 0, "split:0", "x")),
    ("invalid-op", set_input("dense/Relu", 0, "dense/MatMul", "dense/Relu")),
    ("invalid-op", edited(lambda graph, bad: bad and node(graph, "dense/Relu").input.append("x"))),
    ("removed-op", edited(removed)),
    ("missing-weights", lambda bad: [write(scaled), *(() if bad else ("--checkpoint", checkpointed(scaled)))]),
    ("missing-asset", with_asset),
    ("unrestored-variable", keras_saved),
    ("non-finite-weight", lambda bad: [write(lambda: tf.constant([1.0, np.inf] if bad else [0.0, -np.inf]))]),
    ("non-finite-weight", lambda bad: [saved_v2(lambda m, x: x * m.w, w=tf.Variable([np.nan] if bad else np.nan))]),
    ("unknown-op", edited(lambda graph, bad: graph.node.add(name="odd", op="Vendor" if bad else "NoOp"))),
    ("unknown-attr", edited(lambda graph, bad: setattr(node(graph, "y").attr["new" if bad else "_hint"], "b", True))),
    (
        "device-pin",
        edited(lambda graph, bad: setattr(node(graph, "y"), "device", "/gpu:0" if bad else "/device:CPU:0")),
    ),
    (
        "stale-shape",
        edited(
            lambda graph, bad: (
                node(graph, "y")
                .attr["_output_shapes"]
                .list.shape.append(tf.TensorShape([2, 5 if bad else 4]).as_proto())
            )
        ),
    ),
    ("no-signature", unsigned),
    ("invalid-asset", with_vocabulary),
    ("unfilled-iterator", iterating),
    ("training-op", normalising),
    ("denied-op", lambda bad: [MOOD, "--deny-op", "LookupTableFindV2" if bad else "Conv2D"]),
    ("denied-op", only),
    ("too-large", lambda bad: [write(net), "--max-params", "11" if bad else "12"]),
    ("io-changed", lambda bad: [MOOD if bad else KERAS, "--io", CONTRACT_1]),
    ("unreadable", lambda bad: [DIGITS, "absent.pb" if bad else DIGITS]),
]


def test_every_rule_has_a_case():
    assert {rule for rule, _ in RULES} == LEVELS.keys() - ELSEWHERE


@pytest.mark.parametrize(("rule", "make"), RULES, ids=[rule for rule, _ in RULES])
def test_rule_fires(run, rule, make):
    result = run("check", *make(True), "--json")
    assert {(each["rule"], each["level"]) for each in json.loads(result.out)} == {(rule, LEVELS[rule])}
    assert result.status == (3 if rule == "unreadable" else int(LEVELS[rule] == "error"))


@pytest.mark.parametrize(("rule", "make"), RULES, ids=[rule for rule, _ in RULES])
def test_rule_stays_quiet(run, rule, make):
    result = run("check", *make(False), "--strict", "--json")
    assert (result.json, result.status) == ([], 0)


def test_strict_and_ignore(run):
    path = edited(lambda g, _: setattr(g.node[0], "device", "/gpu:1"))(True)[0]
    assert [
        run("check", path, *flags).status for flags in ([], ["--strict"], ["--strict", "--ignore", "device-pin"])
    ] == [0, 1, 0]
    assert run("check", path, "--ignore", "device-pins").fails(2, "did you mean device-pin")


def test_every_meta_graph_and_uncalled_function_is_covered(run):
    path = saved_v1(scaled, tag_sets=[["a"], ["b"]])
    assert [f["tags"] for f in run("check", path, "--deny-op", "Mul", "--json").json] == [["a"], ["b"]]
    assert [f["tags"] for f in run("check", path, "--deny-op", "Mul", "--tags", "b", "--json").json] == [["b"]]
    module = tf.Module()
    module.hidden = tf.function(lambda: tf.io.write_file("a", "b") and None, input_signature=[])
    tf.saved_model.save(module, "hiding", tf.function(lambda: tf.constant(1)).get_concrete_function())
    assert [f["op"].split("/")[-1] for f in run("check", "hiding", "--json").json] == ["WriteFile"]


def test_a_table_initialiser_that_nothing_can_call_is_no_finding(run):
    def initialise(path):
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
        tf.raw_ops.InitializeTableFromTextFileV2(table_handle=table, filename=path, key_index=-2, value_index=-1)

    function = tf.function(initialise).get_concrete_function(tf.TensorSpec((), tf.string))
    assert run("check", write(lambda: (net(), function.add_to_graph())), "--json").json == []


def test_an_infinite_bound_is_no_bad_weight(run):
    def serve(_, x):
        clipped = tf.clip_by_value(x, [0, -np.inf], [np.inf, 1])
        return tf.searchsorted([-np.inf, 0, 1, np.inf], clipped)

    assert run("check", saved_v2(serve), "--strict", "--json").json == []


def test_tensorflow_cannot_serve_what_the_serving_rules_report():
    for make in (lambda: half_listed(True)[0], lambda: saved_v1(looking_up, "tabled")):
        path = make()
        with tf.Graph().as_default(), v1.Session() as session, pytest.raises(tf.errors.OpError):
            signature = v1.saved_model.load(session, ["serve"], path).signature_def["serving_default"]
            session.run(signature.outputs["y"].name, {signature.inputs["x"].name: [1, 2]})


def test_a_mutable_table_is_filled_by_its_checkpoint_or_by_an_insert(run):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
    path = saved_v2(lambda module, x: module.table.lookup(tf.cast(x, tf.int64)), table=table)
    assert run("check", path, "--strict", "--json").json == []

    def build():
        tf.identity(
            tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0).lookup(placeholder(dtype=tf.int64)), "y"
        )

    frozen = write(v1.graph_util.extract_sub_graph(graph_def(build), ["y"]))
    assert [each["rule"] for each in run("check", frozen, "--json").json] == ["unfilled-table"]


def test_a_signature_is_for_training_by_a_word_of_its_name(run):
    serve = tf.function(lambda x: v1.nn.fused_batch_norm(x, [1.0], [0.0], is_training=True)[0], autograph=False)
    traced = serve.get_concrete_function(tf.TensorSpec((1, 2, 2, 1), name="x"))
    for key, rules in (("train_step", []), ("pretrained", ["training-op"])):
        tf.saved_model.save(tf.Module(), key, {key: traced})
        assert [finding["rule"] for finding in run("check", key, "--json").json] == rules


def test_channels_first_needs_more_than_a_plain_cpu(run):
    path = write(lambda: tf.nn.max_pool2d(placeholder((1, 3, 4, 4)), 2, 2, "SAME", "NCHW"))
    assert [finding["rule"] for finding in run("check", path, "--json").json] == ["other-platform"]


def test_a_module_without_a_saver_is_restored_by_name(run):
    file = Path(saved_v1(scaled), "saved_model.pb")
    stored = SavedModel.FromString(file.read_bytes())
    graph = stored.meta_graphs[0]
    graph.ClearField("saver_def")
    kept = [each for each in graph.graph_def.node if not each.name.startswith("save")]
    graph.graph_def.ClearField("node")
    graph.graph_def.node.extend(kept)
    file.write_bytes(stored.SerializeToString())
    assert tf.saved_model.load("saved").signatures["serving_default"](tf.ones(1))["out"] == 3
    assert run("check", "saved", "--strict").status == 0
