"""From a typed name to an op."""

import re

import tensorflow as tf
from graphs import KERAS, ODD_NAMES, placeholder, saved_v1, write_text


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


def test_an_escaped_name_is_one_cell_and_can_be_pasted(run):
    path = write_text(ODD_NAMES)
    names = [row[0] for row in run("ls", path).rows]
    assert names == [r'[bold]a\t"<b>&amp;', r"b\x1b[2J\n\\"]
    assert run("consumers", path, names[0], "--json").json[0]["op"] == "b\x1b[2J\n\\"
    assert not re.search(r"<b>|\[bold", run("draw", path, "--format", "mermaid").out)


def test_an_unknown_feed_lists_the_inputs(run):
    result = run("eval", KERAS, "-f", "photo=zeros")
    assert (result.status, result.err.splitlines()[-1]) == (2, "The model's inputs: image")
