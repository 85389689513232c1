"""A placeholder's own shape decides what it takes."""

import pytest
import tensorflow as tf
from graphs import graph_def, placeholder, write


@pytest.mark.parametrize("stale", [(1, 4), (1, 5)])
def test_io_shows_the_placeholders_own_shape(run, stale):
    graph = graph_def(lambda: tf.nn.relu(placeholder((None, 4)), "y"))
    for each in graph.node:
        each.attr["_output_shapes"].list.shape.append(tf.TensorShape(stale).as_proto())
    found = run("io", write(graph), "--json").json
    assert [port["shape"] for port in found["inputs"] + found["outputs"]] == [[None, 4], [None, 4]]
