"""`diff` by layer, of the outputs only, for CI, and on a terminal."""

from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, saved_v2, write

import tfinspect
from tfinspect.render.output import styled
from tfinspect.render.reports.changes import Changes
from tfinspect.render.screen import Screen

ROWS = [[1.0, 2.0, 3.0], [9.0, 0.0, 1.0], [0.0, 9.0, 1.0], [0.0, 1.0, 9.0]]
FEED = ("--values", "-f", f"x={ROWS}")


def scores(shift):
    def build():
        x = placeholder((None, 3))
        for name, added in (("first", [1.0, 1.0, 1.0]), ("second", [shift, 0.0, 0.0]), ("third", [2.0, 2.0, 2.0])):
            with tf.name_scope(name):
                x = tf.nn.relu(x + tf.constant(added, name="bias"))
        tf.nn.softmax(x, name="y")

    return build


@pytest.fixture
def paths():
    return write(scores(0.0), "a.pb"), write(scores(3.0), "b,c.pb")


def test_by_layer(run, paths):
    found = run("diff", *paths, *FEED, "--by", "layer", "--json").json
    assert [(each["kind"], each["name"], each["layer"]) for each in found[:3]] == [
        ("weight", "second", "second"),
        ("value", "second", "second"),
        ("value", "third", "third"),
    ]
    assert (len(found), found[3]["output"]) == (4, "y")
    assert run("diff", *paths, "--by", "layer", "--outputs-only").fails(2, "--outputs-only", "--by layer")


def test_outputs_only_and_the_top_class(run, paths):
    old, new = (tf.nn.softmax(np.add(ROWS, [shift, 0, 0])).numpy().argmax(1) for shift in (0, 3))
    assert run("diff", *paths, "--outputs-only", "--json").json == []
    [change] = run("diff", *paths, "--outputs-only", *FEED, "--json").json
    assert (change["name"], change["top_class_agreement"]) == ("y:0", (old == new).mean())
    assert change["detail"].endswith("the top class agrees in 3 of 4 rows")
    tolerated = run("diff", *paths, "--outputs-only", *FEED, "--atol", "1")
    assert (tolerated.status, "agrees in 3 of 4 rows" in tolerated.err) == (0, True)
    with tfinspect.load(paths[0]) as model:
        assert [each.output for each in model.diff(paths[1], {"x": ROWS}, values=True, outputs_only=True)] == ["y"]


def test_outputs_only_compares_guessed_ports(run, paths):
    wider = write(lambda: tf.nn.softmax(placeholder((None, 4)), name="y"))
    assert [each["detail"] for each in run("diff", paths[0], wider, "--outputs-only", "--json").json] == [
        f"{noun} float32 [?,3] became float32 [?,4]" for noun in ("input", "output")
    ]


def test_outputs_only_leaves_a_compiled_call_whole(run):
    def export(path, function):
        return saved_v2(lambda _, x: tf.function(lambda v: function(v) + 1, jit_compile=True)(x), path=path)

    words = ("diff", export("a", tf.sin), export("b", tf.cos), "--values", "-f", "x=[1]", "--outputs-only")
    result = run(*words, "--save", "sides.npz")
    assert (result.status, "compil" in result.err) == (1, False)
    np.testing.assert_allclose([*np.load("sides.npz").values()], [tf.sin([1.0]) + 1, tf.cos([1.0]) + 1], 1e-6)


def test_github_and_junit(run, paths):
    result = run("diff", *paths, "--format", "github")
    assert result.status == 1
    assert result.out.startswith("::error file=b%2Cc.pb,title=weight changed::second/bias: 1 of 3 values differ")
    for other, failures in zip(paths, (0, 1), strict=True):
        [suite] = ElementTree.fromstring(run("diff", paths[0], other, "--format", "junit").out)
        assert (suite.get("tests"), len(suite.findall("*/failure"))) == ("1", failures)


def test_a_terminal_leads_with_where_the_models_part(paths):
    with tfinspect.load(paths[0]) as model:
        changes = model.diff(paths[1], {"x": ROWS}, values=True)
    folded, whole = (styled(Changes(changes, unfolded=each).lines(Screen(80, True)), False) for each in (False, True))
    assert folded.startswith("The first difference is at second/add:0")
    assert folded.index("Outputs that moved") < folded.index("second/bias")
    assert ("third/Relu" in folded, "third/Relu" in whole) == (False, True)
    assert max(map(len, whole.splitlines())) <= 80
