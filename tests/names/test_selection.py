"""Which ops a listing covers."""

import tensorflow as tf
from graphs import KERAS, saved_v1, scaled_with_a_spare, v1


def test_a_signature_narrows_a_listing_and_says_so(run):
    needed, everything = run("ls", KERAS), run("ls", KERAS, "--all")
    assert f"Left out {len(everything.rows) - len(needed.rows)} ops" in needed.err
    assert "SaveV2" in everything.out
    assert "SaveV2" not in needed.out
    assert "Conv2D" not in run("ls", KERAS, "--raw").out
    [function] = [row[0] for row in run("functions", KERAS).rows if "traced_save" in row[0]]
    assert run("ls", KERAS, "--function", function, "-t", "SaveV2", "-1").out == "SaveV2\n"


def test_all_lists_every_op_that_tensorflow_loads(run):
    path = saved_v1(scaled_with_a_spare)
    with tf.Graph().as_default(), v1.Session() as session:
        graph = v1.saved_model.load(session, ["serve"], path).graph_def
    needed = v1.graph_util.extract_sub_graph(graph, ["scaled"])
    for options, wanted in (([], needed), (["--all"], graph)):
        assert [row[:2] for row in run("ls", path, *options).rows] == [[node.name, node.op] for node in wanted.node]
