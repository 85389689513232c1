"""Damaged graphs are repaired in memory, and a note says so."""

import tensorflow as tf
from graphs import chain, graph_def, node, placeholder, v1, write


def test_pins_colocation_attributes_and_names_are_repaired_aloud(run):
    graph = graph_def(chain)
    middle = node(graph, "middle")
    middle.device, middle.attr["from_the_future"].b = "/job:worker/device:GPU:3", True
    middle.attr["_class"].list.s.append(b"loc:@gone")
    middle.attr["_output_shapes"].list.shape.add().dim.add(size=7)
    middle.name = node(graph, "y").input[0] = "mid dle é"
    middle.input.append("^lost")
    result = run("eval", write(graph), "y", "-f", "x=[2,3]", "--json")
    assert result.values == [[-4, -9]]
    assert result.fails(0, "GPU:3", "gone", "from_the_future", "mid dle é", "lost")
    assert run("shapes", write(graph), "y").rows == [["y:0", "float32", "[2]"]]


def test_ref_ops_on_frozen_weights(run):
    def build():
        mean = v1.Variable([1.0, 1.0], name="mean", use_resource=False)
        taken = tf.raw_ops.RefSwitch(data=mean._variable, pred=True)[1]
        tf.identity(tf.raw_ops.AssignSub(ref=taken, value=placeholder((2,))), "y")

    graph = graph_def(build)
    frozen = node(graph, "mean")
    frozen.CopyFrom(node(graph, "mean/initial_value"))
    frozen.name = "mean"
    result = run("eval", write(graph), "y", "-f", "x=[3,5]", "--json")
    assert (result.values, "Repaired in memory" in result.err) == ([[-2, -4]], True)
    assert run("shapes", write(graph), "y").rows[-1] == ["y:0", "float32", "[2]"]
