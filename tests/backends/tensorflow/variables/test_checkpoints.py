"""Restoring variables from checkpoints."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import checkpointed, keras_mlp, saved_v1, scaled, v1, write

import tfinspect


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
    assert [run(command, "saved").status for command in ("ls", "info", "weights")] == [
        0,
        0,
        4 if "index" in name else 0,
    ]
    assert run("eval", "saved", "-f", "inp=[1]").fails(4, name, says)
    assert [finding["rule"] for finding in run("check", "saved", "--json").json] == ["missing-weights"]


@pytest.mark.parametrize("how", ["export", "tf.saved_model.save"])
def test_keras_3_models_equal_keras(run, how):
    model, x = keras_mlp(), np.array([[1, 2, 3]], np.float32)
    model.export("saved") if how == "export" else tf.saved_model.save(model, "saved")
    with tfinspect.load("saved") as ours:
        feeds = {ours.io().inputs[0].key: x}
        [relu] = [op for op in ours.needed_operations if op.type == "Relu"]
        np.testing.assert_allclose(ours.eval(None, feeds)[0], model(x), rtol=1e-5)
        np.testing.assert_allclose(ours.eval(relu, feeds), model.layers[0](x), rtol=1e-5)
    assert run("weights", "saved", "--save", "w.npz").status == 0
    assert sorted(w.tolist() for w in np.load("w.npz").values() if w.ndim == 2) == sorted(
        w.tolist() for w in model.get_weights()[::2]
    )
