"""Models as people really have them."""

import gzip
import io
import pickle
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import text_format
from graphs import DIGITS, calling, checkpointed, graph_def, net, placeholder, saved_v1, scaled, write, write_text

import tfinspect
from tfinspect import limits

GRAPH = graph_def(net)
BINARY, TEXT = GRAPH.SerializeToString(), text_format.MessageToString(GRAPH)


def zipped(*names):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "{}")
    return data.getvalue()


def tarred():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.add(DIGITS, "model.pb")
    return data.getvalue()


SPELLINGS = {
    "text": TEXT.encode(),
    "gzip": gzip.compress(BINARY),
    "gzipped text": gzip.compress(TEXT.encode()),
    "mark and CRLF": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 without a mark": TEXT.encode("utf-16-be"),
    "comments": ("# caf\xe9: node {\n" + TEXT.replace("{\n", '{ # "\n')).encode("latin-1"),
    "one line": text_format.MessageToString(GRAPH, as_one_line=True, pointy_brackets=True).encode(),
    "lists": text_format.MessageToString(GRAPH, use_short_repeated_primitives=True).encode(),
    "unknown fields": TEXT.replace("  op:", '  new { a: [1, 2] b: "}" }\n  later: X\n  op:').encode(),
    "CR alone": ("# a comment\n" + TEXT).replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_graph(spelling):
    Path("mo dèl.pb").write_bytes(SPELLINGS[spelling])
    read = tfinspect.load("mo dèl.pb").opened.stored.graph_def
    assert type(GRAPH).FromString(read.SerializeToString()) == GRAPH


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


FOREIGN = {
    "empty": b"",
    "is empty": b" \n",
    "truncated: it ends at byte 300": BINARY[:300],
    "its gzip stream stops": gzip.compress(BINARY)[:100],
    "corrupt": BINARY[:40] + b"\xff" * 20 + BINARY[60:],
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "HTML": b"\n\n<!DOCTYPE html><html></html>",
    "zip archive": zipped("model.pb"),
    "tar archive": tarred(),
    "Unpack it with tar": gzip.compress(tarred()),
    "TensorFlow Lite": b"\x1c\0\0\0TFL3" + bytes(40),
    "ONNX": b"\x08\x07\x12\x07pytorch\x3a\x7f\n\x03abc",
    "Keras .h5": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "(.keras)": zipped("config.json", "metadata.json", "model.weights.h5"),
    "TensorFlow.js": b'{"format": "graph-model", "modelTopology": {}}',
    "PyTorch": zipped("archive/data.pkl"),
    "pickle": pickle.dumps({"a": 1}),
    "line 3, column 7: this string has no closing quote": b'node {\n  name: "x"\n  op: "NoOp\n}\n',
    "line 2, column 39: 'DT_FLAOT' is not a valid value": b'node {\n  op: "A" attr { key: "T" value {type:DT_FLAOT}}}',
    "lacks a closing brace": TEXT[: TEXT.index("}")].encode(),
    "no ops": b"\x22\x02\x08\x1b",
    "not a TensorFlow model": b"\xa0\x06\x01" * 9,
    "has no nodes": b"hello: 1\n",
    "nest more than": b"node { " + b"a { " * 5000,
}


@pytest.mark.parametrize("says", FOREIGN)
def test_what_cannot_be_opened_is_named(run, says):
    Path("model.pb").write_bytes(FOREIGN[says])
    assert run("ls", "model.pb").fails(3, "model.pb", says)


def test_paths_that_lead_to_no_model(run):
    write(net, "model.pb")
    Path("empty").mkdir()
    assert run("ls", "modle.pb").fails(3, "did you mean model.pb")
    assert run("ls", "empty").fails(3, "no saved_model.pb")
    assert run("ls", "gs://bucket/model").fails(3, "download")
    assert run("ls", "a" * 5000).fails(3, "cannot read")


def test_decompression_stops_at_its_limit(run, monkeypatch):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1 << 20)
    Path("bomb.pb").write_bytes(gzip.compress(BINARY * 10_000))
    assert run("ls", "bomb.pb").fails(3, "decompresses to more than")


@pytest.mark.parametrize("content", [BINARY, TEXT.encode(), SPELLINGS["one line"]])
def test_too_many_stored_ops_are_refused(run, monkeypatch, content):
    monkeypatch.setattr(limits, "STORED_OPS", 5)
    Path("many.pb").write_bytes(content)
    assert run("ls", "many.pb").fails(3, "stores more than 5 ops")


@pytest.mark.parametrize(
    ("functions", "says"),
    [
        ({f"f{n}": [f"f{n + 1}"] * 2 * (n < 40) for n in range(41)}, "expand to more than"),
        ({f"f{n}": [f"f{n + 1}"] * (n < 3000) for n in range(3001)}, "nest more than"),
    ],
)
def test_calls_past_a_limit_are_refused_but_can_stay_closed(run, functions, says):
    path = write(calling(functions))
    for command in (["ls"], ["check"], ["eval", "call", "--fill", "ones"]):
        assert run(command[0], path, *command[1:]).fails(3, says, "--raw")
    assert [row[0] for row in run("ls", path, "--raw", "-l").rows] == ["x", "call"]
    assert (run("info", path).status, len(run("functions", path).rows)) == (0, len(functions))


def test_calls_as_deep_as_the_limit_run(run):
    depth = limits.CALL_DEPTH
    path = write(calling({f"f{n}": [f"f{n + 1}"] * (n < depth - 1) for n in range(depth)}))
    assert run("eval", path, "call", "-f", "x=[1,2]", "--json").values == [[1, 2]]


def test_functions_that_call_each_other_list(run):
    names = run("ls", write(calling({"f0": ["f1"], "f1": ["f0", "f1"]})), "-1").out.split()
    assert names[-2:] == ["call/c0/c0", "call/c0/c1"]


def test_a_huge_constant_that_is_not_stored_lists_but_is_not_built(run):
    graph = graph_def(lambda: tf.reduce_sum(tf.constant(1.0, shape=(2, 2), name="huge"), name="y"))
    for dim in graph.node[0].attr["value"].tensor.tensor_shape.dim:
        dim.size = 10**6
    path = write(graph)
    assert run("shapes", path, "huge").rows == [["huge:0", "float32", "[1000000,1000000]"]]
    assert (run("check", path).status, run("diff", path, path).status, run("show", path, "huge").status) == (0, 0, 0)
    assert run("eval", path, "y").fails(3, "huge", "limit")
    assert run("weights", path, "--stats").fails(3, "huge", "limit")


def test_a_long_chain_meets_no_recursion_limit(run):
    graph = graph_def(lambda: placeholder((), "n0"))
    for number in range(1, 5001):
        graph.node.add(name=f"n{number}", op="Neg", input=[f"n{number - 1}"]).attr["T"].type = 1
    path = write(graph)
    assert (
        len(run("path", path, "n0", "n5000").rows)
        == len(run("producers", path, "n5000", "-d", "9999").rows) + 1
        == 5001
    )
    assert run("eval", path, "-f", "n0=2", "--json").values == [2]
    assert (run("check", path).status, run("diff", path, path).status) == (0, 0)
