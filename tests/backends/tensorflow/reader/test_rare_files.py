"""Unknown group fields, and TensorFlow's own formats that are named but not read."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import graph_def, net

from tfinspect.formats.wire import encode_varint

START, END = b"\xa3\x06", b"\xa4\x06"  # of a group in field 100
GROUP = START + b"\x08\x01" + b"\x0a\x02" + END + b"\x0b\x15abcd\x0c" + END  # a number, bytes, and a group


def field(number, payload):
    return encode_varint(number << 3 | 2) + encode_varint(len(payload)) + payload


@pytest.mark.parametrize("place", ["first", "last", "in a large node"])
def test_an_unknown_group_is_skipped(run, place):
    [node] = graph_def(lambda: tf.constant(np.arange(5000, dtype=np.float32), name="c")).node
    whole = field(1, node.SerializeToString())
    data = {"first": GROUP + whole, "last": whole + GROUP}.get(place, field(1, GROUP + node.SerializeToString()))
    assert len(tf.compat.v1.GraphDef.FromString(data).node) == 1
    Path("g.pb").write_bytes(data)
    assert [(w["name"], w["stats"]["max"]) for w in run("weights", "g.pb", "--stats", "--json").json] == [("c", 4999)]


@pytest.mark.parametrize(("tail", "says"), [(START, "truncated"), (END, "corrupt"), (START + b"\x0c", "corrupt")])
def test_a_group_that_does_not_close_is_damage(run, tail, says):
    Path("g.pb").write_bytes(graph_def(net).SerializeToString() + tail)
    assert run("ls", "g.pb").fails(3, says)


def test_a_chunked_saved_model_is_named(run):
    Path("huge/1").mkdir(parents=True)
    Path("huge/1/saved_model.cpb").write_bytes(bytes.fromhex("83af70d10d884a3f") + bytes(64))
    for path in ("huge", "huge/1", "huge/1/saved_model.cpb"):
        assert run("info", path).fails(3, "chunked", "ordinary SavedModel")


@pytest.mark.parametrize("weights", [b"", b"\x80\x02}" * 64])
def test_a_memory_mapped_graph_is_named(run, weights):
    graph = graph_def(net).SerializeToString()
    offset = b"\x08" + encode_varint(len(weights)) if weights else b""
    directory = field(1, offset + field(2, b"memmapped_package://."))
    Path("m.pb").write_bytes(weights + graph + directory + len(weights + graph).to_bytes(8, "little"))
    assert run("info", "m.pb").fails(3, "memory-mapped graph", "frozen graph")
