"""Variables, checkpoints, tables and assets."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import checkpointed, keras_mlp, placeholder, saved_v1, saved_v2, scaled, v1, write

import tfinspect

WORDS = tf.TensorSpec([None], tf.string, "x")


def file_table(path):
    index = tf.lookup.TextFileIndex
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(path, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER), -1
    )


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"sharded": True}, {"write_version": 1}, {"write_version": 1, "sharded": True}]
)
def test_partitioned_variables_restore_from_each_checkpoint_format(run, use_resource, options):
    initial = np.arange(6, dtype=np.float32)

    def build():
        thirds = iter(np.split(initial, 3))
        how = {"partitioner": v1.fixed_size_partitioner(3), "use_resource": use_resource}
        parts = v1.get_variable("w", (6,), initializer=lambda *_, **__: next(thirds), **how)
        tf.identity(parts, "y")

    prefix = checkpointed(build, **options)
    assert run("eval", f"{prefix}.meta", "y", "--json").values == [(initial + 1).tolist()]
    parts = run("weights", "training", "w/part_?", "--stats", "--json").json
    assert [(part["bytes"], part["stats"]["max"]) for part in parts] == [(8, 2), (8, 4), (8, 6)]


def test_a_variable_is_never_initialised_in_place_of_being_restored(run):
    prefix = checkpointed(scaled)
    graph = write(scaled)
    assert run("eval", graph, "scaled", "-f", "x=[1]").fails(4, "scale", "--checkpoint")
    assert run("eval", graph, "scaled", "-f", "x=[1]", "--checkpoint", prefix, "--json").values == [[4]]
    Path(f"{prefix}.index").unlink()
    assert run("eval", f"{prefix}.meta", "scaled", "-f", "x=[1]").fails(4, "model.index")


def test_a_warm_start_is_not_taken_for_the_saver(run):
    earlier = checkpointed(lambda: v1.get_variable("old", initializer=7.0), "earlier/model")

    def build():
        tf.identity(v1.get_variable("new", initializer=0.0), "y")
        v1.train.init_from_checkpoint(earlier, {"old": "new"})

    prefix = checkpointed(build)
    assert run("eval", write(lambda: (build(), v1.train.Saver())), "y", "--checkpoint", prefix, "--json").values == [9]


def test_the_wrong_checkpoint_is_named(run):
    other = checkpointed(lambda: v1.Variable([1.0, 2.0], name="scale"), "other/model")
    unrelated = checkpointed(lambda: v1.Variable(1.0, name="bias"), "unrelated/model")
    words = ("eval", write(scaled), "scaled", "-f", "x=[1]", "--checkpoint")
    assert run(*words, other).fails(4, "holds float32 [2]")
    assert run(*words, unrelated).fails(4, "no value for scale")


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("variables.data-00000-of-00001", None, "missing"),
        ("variables.data-00000-of-00001", b"ab", "truncated"),
        ("variables.data-00000-of-00001", b"abcd", "checksum"),
        ("variables.data-00000-of-00001", b"version https://git-lfs.github.com/spec/v1\n", "git lfs"),
        ("variables.index", b"x" * 100, "corrupt"),
    ],
)
def test_damaged_weights_still_list_and_a_run_names_the_file(run, name, content, says):
    file = Path(saved_v1(scaled), "variables", name)
    file.write_bytes(content) if content else file.unlink()
    assert [run(command, "saved").status for command in ("ls", "info", "weights")] == [0, 0, 0]
    assert run("eval", "saved", "-f", "inp=[1]").fails(4, name, says)
    assert [finding["rule"] for finding in run("check", "saved", "--json").json] == ["missing-weights"]


def test_a_compressed_index_is_read(run):
    import cramjam

    from tfinspect.formats.checkpoint import sstable
    from tfinspect.formats.protobuf import wire

    index = Path(saved_v1(scaled), "variables/variables.index")

    def block(entries):
        body = b"".join(b"\0" + wire.encode_varint(len(k)) + wire.encode_varint(len(v)) + k + v for k, v in entries)
        return bytes(cramjam.snappy.compress_raw(body + b"\0\0\0\0\1\0\0\0"))

    data = block(sstable.entries(index))
    directory = block([(b"\xff", b"\0" + wire.encode_varint(len(data)))])
    handles = b"\0\0" + wire.encode_varint(len(data) + 5) + wire.encode_varint(len(directory))
    index.write_bytes(data + b"\1abcd" + directory + b"\1abcd" + handles.ljust(40, b"\0") + index.read_bytes()[-8:])
    result = run("weights", "saved", "--json")
    assert ([(w["key"], w["bytes"]) for w in result.json], "corrupt" in result.err) == ([("scale", 4)], False)


@pytest.mark.parametrize("how", ["export", "tf.saved_model.save"])
def test_keras_3_models_equal_keras(run, how):
    model, x = keras_mlp(), np.array([[1, 2, 3]], np.float32)
    model.export("saved") if how == "export" else tf.saved_model.save(model, "saved")
    with tfinspect.load("saved") as ours:
        feeds = {ours.io().inputs[0].key: x}
        [relu] = [op for op in ours.opened.names.covered if op.type == "Relu"]
        np.testing.assert_allclose(ours.eval(None, feeds)[0], model(x), rtol=1e-5)
        np.testing.assert_allclose(ours.eval(relu, feeds), model.layers[0](x), rtol=1e-5)
    assert run("weights", "saved", "--save", "w.npz").status == 0
    assert sorted(w.tolist() for w in np.load("w.npz").values() if w.ndim == 2) == sorted(
        w.tolist() for w in model.get_weights()[::2]
    )


def test_a_checkpoint_without_a_graph_lists_its_weights(run):
    prefix = tf.train.Checkpoint(w=tf.Variable([1.0, 5.0])).save("alone/ckpt")
    [weight] = run("weights", prefix, "w", "--stats", "--json").json
    assert (weight["shape"], weight["stats"]["mean"]) == ([2], 3)
    assert run("ls", "alone").fails(3, "without a graph", "weights")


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


def test_state_lasts_across_different_requests_and_a_handle_shows_its_value():
    path = saved_v2(lambda module, x: module.total.assign_add(tf.reduce_sum(x)), total=tf.Variable(10.0, name="total"))
    with tfinspect.load(path) as model:
        assert [model.eval("output_0", {"x": [n]}) for n in (1, 2)] == [11, 13]
        assert (model.eval("total"), model.eval("total * 2")) == (13, 26)


def test_other_handles_say_what_they_are(run):
    path = write(
        lambda: (
            tf.raw_ops.EmptyTensorList(element_shape=[2], max_num_elements=1, element_dtype=tf.float32, name="list"),
            tf.queue.FIFOQueue(1, tf.float32, name="queue"),
        )
    )
    records = run("eval", path, "list", "queue", "--json").json
    assert [(r["dtype"], r["value"], r["handle"].split()[-1]) for r in records] == [
        ("variant", None, "EmptyTensorList"),
        ("resource", None, "FIFOQueueV2"),
    ]


def test_sparse_and_ragged_signatures_work_through_their_components(run):
    builder, info = v1.saved_model.Builder("saved"), v1.saved_model.build_tensor_info
    with tf.Graph().as_default(), v1.Session() as session:
        sparse, ragged = v1.sparse_placeholder(tf.float32, (None, None)), v1.ragged.placeholder(tf.float32, 1, ())
        outputs = {"dense": info(tf.sparse.to_dense(sparse)), "doubled": info(ragged * 2)}
        signature = v1.saved_model.build_signature_def({"s": info(sparse), "r": info(ragged)}, outputs)
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
    builder.save()
    feeds = ["s.indices=[[0,1]]", "s.values=[5]", "s.dense_shape=[1,2]", "r.values=[1,2]", "r.row_splits=[0,0,2]"]
    found = run("eval", "saved", *(f"--feed={feed}" for feed in feeds), "--json").json
    assert {r["key"]: r["value"] for r in found} == {
        "dense": [[0, 5]],
        "doubled.values": [2, 4],
        "doubled.row_splits": [0, 0, 2],
    }
    assert run("eval", "saved", "--fill", "ones", "--json").values == [[[1]], [2], [0, 1]]
    assert run("eval", "saved", "-f", "s=1").fails(2, "s.indices")
