"""From a path to a model, its checkpoint and its MetaGraph."""

import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import text_format
from graphs import checkpointed, graph_def, net, saved_v1, scaled, v1, write, write_text

GRAPH = graph_def(net)
BINARY, TEXT = GRAPH.SerializeToString(), text_format.MessageToString(GRAPH)


def test_a_misleading_name_is_pointed_out(run):
    Path("frozen").mkdir()
    write(net, "frozen/saved_model.pb")
    shutil.copy(Path(saved_v1(scaled), "saved_model.pb"), "graph.pb")
    for path, kind, says in (
        ("frozen", "graphdef", "holds a GraphDef"),
        ("graph.pb", "savedmodel", "holds a SavedModel"),
        (write_text(TEXT, "t.pb"), "graphdef", "text format"),
    ):
        result = run("info", path, "--json")
        assert (result.json["kind"], says in result.err) == (kind, True)


def test_the_highest_version_is_taken_by_number(run):
    for version in ("9", "10"):
        saved_v1(scaled, f"versions/{version}")
    result = run("info", "versions", "--json")
    assert (result.json["path"], "10" in result.err) == ("versions/10/saved_model.pb", True)


@pytest.mark.parametrize("part", ["", "/checkpoint", "/m-5", "/m-5.meta", "/m-5.index", "/m-5.data-00000-of-00001"])
def test_any_file_of_a_checkpoint_opens_it(run, part):
    checkpointed(scaled, str(Path("old/m-5").absolute()))
    shutil.move("old", "new [1]")
    found = run("info", f"new [1]{part}", "--json").json
    assert (found["kind"], found["checkpoint"]) == ("metagraph", "new [1]/m-5")


def test_a_checkpoint_path_with_glob_characters_restores(run):
    shutil.move(saved_v1(scaled), "run [1]*")
    assert run("eval", "run [1]*", "-f", "inp=[1]", "--json").values == [[3]]


def test_tags(run):
    path = saved_v1(scaled, tag_sets=[["train"], ["gpu", "eval"], []])
    assert run("ls", path).fails(2, "--tags train", "--tags gpu,eval", "--tags ''")
    assert run("ls", path, "--tags", "gpu").fails(2, "no MetaGraph")
    assert [run("info", path, "--tags", tags, "--json").json["tags"] for tags in ("eval, gpu", "")] == [
        ["gpu", "eval"],
        [],
    ]


def test_paths_that_lead_to_no_model(run):
    write(net, "model.pb")
    Path("empty").mkdir()
    assert run("ls", "modle.pb").fails(3, "did you mean model.pb")
    assert run("ls", "empty").fails(3, "no saved_model.pb")
    assert run("ls", "gs://bucket/model").fails(3, "download")
    assert run("ls", "a" * 5000).fails(3, "cannot read")


@pytest.mark.parametrize("sharded", [False, True])
def test_a_folder_with_one_v1_checkpoint_opens(run, sharded):
    checkpointed(scaled, "old/vgg.ckpt", write_version=1, sharded=sharded)
    Path("old/checkpoint").unlink()
    shutil.move("old/vgg.ckpt.meta", "graph.meta")
    write_text("Trained on nothing.", "old/README")
    assert [(w["name"], w["stats"]["mean"]) for w in run("weights", "old", "--stats", "--json").json] == [("scale", 4)]
    assert run("info", "old", "--json").json["kind"] == "checkpoint"
    assert run("eval", "graph.meta", "scaled", "-f", "x=[2]", "--checkpoint", "old", "--json").values == [[8]]
    shutil.copy(next(Path("old").glob("vgg*")), "old/resnet.ckpt")
    assert run("weights", "old").fails(3, "several", "old/resnet.ckpt", "old/vgg.ckpt")


def test_a_state_file_that_names_a_sharded_v1_checkpoint(run):
    Path("old").mkdir()
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        for number in range(2):
            with tf.device(f"/cpu:{number}"):
                weight = v1.Variable(0.0, name=f"w{number}")
        saver = v1.train.Saver(write_version=1, sharded=True)
        session.run(v1.global_variables_initializer())
        for step in (200, 100):
            session.run(weight.assign(step))
            saver.save(session, "old/m", step)
    assert "m-100-?????-of-00002" in Path("old/checkpoint").read_text().splitlines()[0]
    assert run("eval", "old", "w1", "--json").values == [100]
