"""The commands that browse a model, and what all commands share."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, MOOD, PROGRAM, net, placeholder, saved_v1, write, write_text

import tfinspect

ODD = r"""
    node { name: "[bold]a\t\"<b>&amp;" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "b\033[2J\n\\" op: "Neg" input: "[bold]a\t\"<b>&amp;" attr { key: "T" value { type: DT_FLOAT } } }
"""


def test_ls_as_tsv_json_and_names(run):
    path = write(net)
    assert run("ls", path, "split", "-t", "Split").rows == [["split", "Split", "2", "float32,float32"]]
    assert run("ls", path, "dense/*", "-1").out.split() == ["dense/kernel", "dense/MatMul", "dense/Relu"]
    assert run("ls", path, r"^\w$", "--regex", "-1").out.split() == ["x", "y"]
    assert run("ls", path, "--for", "dense/MatMul", "-1").out.split() == ["x", "dense/kernel", "dense/MatMul"]
    [record] = run("ls", path, "twice", "-l", "--json").json
    assert record["inputs"] == ["split:1", "split:1"]
    assert record["control_inputs"] == ["guard"]
    assert record["outputs"] == [
        {"name": "twice:0", "dtype": "float32", "shape": [None, 2], "consumers": [{"op": "y", "index": 1}]}
    ]


def test_a_signature_narrows_a_listing_and_says_so(run):
    needed, everything = run("ls", KERAS), run("ls", KERAS, "--all")
    assert f"Left out {len(everything.rows) - len(needed.rows)} ops" in needed.err
    assert "SaveV2" in everything.out
    assert "SaveV2" not in needed.out
    assert "Conv2D" not in run("ls", KERAS, "--raw").out
    [function] = [row[0] for row in run("functions", KERAS).rows if "traced_save" in row[0]]
    assert run("ls", KERAS, "--function", function, "-t", "SaveV2", "-1").out == "SaveV2\n"


def test_show_edges_and_types(run):
    path = write(net)
    shown = run("show", path, "y", "--json").json
    assert (shown["input_lists"], shown["attrs"]["N"]) == ({"values": 2, "axis": 1}, 2)
    assert [row[:4] for row in run("consumers", path, "split:1").rows] == [["twice", i, "AddV2", "1"] for i in "01"]
    assert [(r["op"], r["depth"]) for r in run("producers", path, "dense/Relu", "--depth", "2", "--json").json] == [
        ("dense/MatMul", 1),
        ("x", 2),
        ("dense/kernel", 2),
    ]
    assert run("controls", path, "guard", "--json").json == {"control_inputs": [], "control_outputs": ["twice"]}
    assert {"type": "Const", "count": 3, "registered": True} in run("types", path, "--json").json


def test_walks_cross_calls_in_both_directions(run):
    types = [row[1] for row in run("path", KERAS, "image", "output_0").rows]
    assert (types[0], types.count("Conv2D"), types[-1]) == ("Placeholder", 2, "StatefulPartitionedCall")
    assert "other way" in run("path", KERAS, "output_0", "image").err
    assert "serving_default_image" in run("producers", KERAS, "scale/mul", "--depth", "3", "-1").out
    assert "scale/mul" in run("consumers", KERAS, "image", "--depth", "3", "-1").out
    assert "loop/body" in run("path", MOOD, "words", "running", "-1").out


def test_shapes_from_a_given_input_reach_into_functions(run):
    found = run("shapes", KERAS, "conv2/Relu", "Softmax", "--shape", "image=5,?,16,1", "--json").json
    assert [record["shape"] for record in found] == [[5, None, 8, 16], [5, 10]]


def test_info_tree_and_weights_count_the_same_parameters(run):
    variables = tf.saved_model.load(str(KERAS)).variables
    total = sum(int(tf.size(variable)) for variable in variables)
    assert run("info", KERAS, "--json").json["parameters"] == run("info", DIGITS, "--json").json["parameters"] == total
    scopes = {row["scope"].rpartition("/")[2]: row["parameters"] for row in run("tree", KERAS, "--json").json}
    assert (scopes[""], scopes["conv1"]) == (total, 80)
    assert sum(w["bytes"] for w in run("weights", KERAS, "kernel", "bias", "--json").json) == 4 * total


def test_io_guesses_look_past_training(run):
    def build():
        weight = tf.compat.v1.Variable(1.0)
        loss = tf.reduce_sum(placeholder((None,)) * weight - placeholder((None,), "label"), name="loss")
        tf.compat.v1.train.AdamOptimizer().minimize(loss)
        tf.compat.v1.train.Saver()
        placeholder((), "unused_handle", tf.resource)

    found = run("io", write(build), "--json").json
    assert [[port["name"] for port in found[side]] for side in ("inputs", "outputs")] == [
        ["x:0", "label:0"],
        ["loss:0"],
    ]
    assert all(port["reason"] for port in found["inputs"] + found["outputs"])


def test_lookup_by_key_and_ending(run):
    def build():
        x = placeholder((None,))
        for name in ("y", "a/twin", "b/twin"):
            tf.negative(x, name)
        return {"inp": x}, {"y": tf.square(x, "deep/square")}

    path = saved_v1(build)
    named = {name: run("ls", path, "--for", name, "-1").out.split()[-1] for name in ("key:y", "y:0", "square", "inp")}
    assert named == {"key:y": "deep/square", "y:0": "y", "square": "deep/square", "inp": "x"}
    assert run("controls", path, "y").fails(2, "key:y", "y:0", "deep/square")
    assert run("controls", path, "twin").fails(2, "a/twin", "b/twin")
    assert run("controls", path, "deep/sqare").fails(2, "did you mean deep/square")
    assert run("controls", path, "deep").fails(2, "scope")
    assert run("io", path, "-s", "serving").fails(2, "serving_default")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["lss", "m"], "did you mean ls"),
        (["ls"], "MODEL is missing"),
        (["check"], "MODEL is missing"),
        (["show", DIGITS], "NAME is missing"),
        (["ls", DIGITS, "--lnog"], "--long"),
        (["ls", DIGITS, "--format", "xml"], "table tsv json"),
        (["ls", DIGITS, "--json", "-1"], "one of them"),
        (["ls", DIGITS, "(", "--regex"], "regular expression"),
        (["tree", DIGITS, "--depth", "x"], "whole number"),
        (["io", DIGITS, "extra"], "does not take"),
        (["shapes", DIGITS, "--shape", "image=a"], "not a shape"),
        (["feed", DIGITS], "REPL"),
        ([DIGITS], "command comes first"),
    ],
)
def test_a_wrong_call_exits_2(run, words, says):
    assert run(*words).fails(2, says)


def test_missing_feeds_come_with_a_command_that_works(run):
    path = write(lambda: tf.where(placeholder((), "flag", tf.bool), placeholder((2,)), 0.0, "y"))
    result = run("eval", path)
    assert result.fails(2, "flag  bool []", "x     float32 [2]")
    assert run(*result.err.splitlines()[-1].split()[1:]).rows[0][:4] == ["y:0", "float32", "[2]", "[0.0,0.0]"]


@pytest.mark.parametrize(
    "command", ["ls", "shapes", "info", "io", "tree", "check", "draw", "trace --fill ones", "eval --fill ones"]
)
@pytest.mark.parametrize("form", ["table", "tsv"])
def test_text_from_a_model_stays_text(run, command, form):
    result = run(*command.split(), write_text(ODD), "--format", form)
    assert result.status in (0, 1), result.err
    assert not re.search(r"[\x00-\x08\x0b-\x1f]", result.out + result.err)


def test_an_escaped_name_is_one_cell_and_can_be_pasted(run):
    path = write_text(ODD)
    names = [row[0] for row in run("ls", path).rows]
    assert names == [r'[bold]a\t"<b>&amp;', r"b\x1b[2J\n\\"]
    assert run("consumers", path, names[0], "--json").json[0]["op"] == "b\x1b[2J\n\\"
    assert not re.search(r"<b>|\[bold", run("draw", path, "--format", "mermaid").out)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_draw_through_graphviz(run):
    assert run("draw", write_text(ODD), "-o", "odd.svg").status == 0
    assert r'[bold]a\t"<b>&amp;' in [each.text for each in ElementTree.parse("odd.svg").iter()]
    assert run("draw", KERAS, "conv1/Relu", "-o", "near.png").status == 0
    assert Path("near.png").read_bytes().startswith(b"\x89PNG")


def test_draw_closes_scopes_and_puts_shapes_on_edges(run, monkeypatch):
    edges = run("draw", KERAS, "--depth", "4", "--json").json["edges"]
    ends = {(edge["from"].rpartition("/")[2], edge["to"].rpartition("/")[2]): edge["shape"] for edge in edges}
    assert (ends["conv1", "pool1"], ends["serving_default_image", "scale"]) == ([None, 16, 16, 8], [None, 16, 16, 1])
    monkeypatch.setenv("PATH", "")
    assert run("draw", DIGITS, "-o", "a.svg").fails(4, "Graphviz", "install")
    assert not Path("a.svg").exists()


def test_an_output_file_never_replaces_the_model(run):
    path = write(net, "model.npz")
    before = Path(path).read_bytes()
    assert run("weights", path, "--save", path).fails(2, "never changes")
    assert run("weights", path, "--save", "no/where.npz").fails(2, "cannot write")
    assert (Path(path).read_bytes(), os.listdir()) == (before, [path])


def test_a_closed_pipe_ends_silently():
    path = write_text("".join(f'node {{ name: "n{n}" op: "NoOp" }}\n' for n in range(30_000)))
    with subprocess.Popen([*PROGRAM, "ls", path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"n0\tNoOp\t0\t\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_bug_exits_70_without_a_traceback(run, monkeypatch):
    monkeypatch.delenv("TFINSPECT_DEBUG")
    monkeypatch.setattr("tfinspect.workspace.open_stored", None)
    assert run("ls", DIGITS).fails(70, "bug in tfinspect")


def test_version(run):
    assert run("--version").out == f"tfinspect {tfinspect.__version__}\n"


def test_io_guesses_a_training_graphs_prediction_and_skips_leftover_placeholders(run):
    def build():
        scores = tf.nn.softmax(tf.matmul(placeholder((None, 3)), tf.compat.v1.Variable(tf.ones((3, 2)))), name="y")
        loss = tf.reduce_sum(tf.math.log(scores) * placeholder((None, 2), "label"), name="loss")
        tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        for _ in range(5):
            placeholder((), "unused_control_flow_input")

    assert run("io", write(build), "-1").out.split() == ["x:0", "label:0", "y:0", "loss:0"]
