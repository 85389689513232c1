"""Files that would take too much memory are refused."""

import gzip
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import text_format
from graphs import graph_def, net, write

from tfinspect.base import limits

GRAPH = graph_def(net)
BINARY, TEXT = GRAPH.SerializeToString(), text_format.MessageToString(GRAPH)
ONE_LINE = text_format.MessageToString(GRAPH, as_one_line=True, pointy_brackets=True).encode()


def test_decompression_stops_at_its_limit(run, monkeypatch):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1 << 20)
    Path("bomb.pb").write_bytes(gzip.compress(BINARY * 10_000))
    assert run("ls", "bomb.pb").fails(3, "decompresses to more than")


def test_gzipped_text_stops_at_the_limit_for_text(run, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 1 << 20)
    Path("bomb.pb").write_bytes(gzip.compress(TEXT.encode() * 1_000))
    assert run("ls", "bomb.pb").fails(3, "decompresses to more than", "in text")


@pytest.mark.parametrize("length", [1, 120, 200, 16_000, 17_000])
def test_ops_of_any_size_are_counted_exactly(run, monkeypatch, length):
    path = write(lambda: [tf.no_op(f"{'n' * length}{number}" if number else "first") for number in range(6)])
    monkeypatch.setattr(limits, "STORED_OPS", 6)
    assert len(run("ls", path, "-1").rows) == 6
    monkeypatch.setattr(limits, "STORED_OPS", 5)
    assert run("ls", path).fails(3, "stores more than 5 ops")


@pytest.mark.parametrize("content", [BINARY, TEXT.encode(), ONE_LINE])
def test_too_many_stored_ops_are_refused(run, monkeypatch, content):
    monkeypatch.setattr(limits, "STORED_OPS", 5)
    Path("many.pb").write_bytes(content)
    assert run("ls", "many.pb").fails(3, "stores more than 5 ops")


def test_a_huge_constant_that_is_not_stored_lists_but_is_not_built(run):
    graph = graph_def(lambda: tf.reduce_sum(tf.constant(1.0, shape=(2, 2), name="huge"), name="y"))
    for dim in graph.node[0].attr["value"].tensor.tensor_shape.dim:
        dim.size = 10**6
    path = write(graph)
    assert run("shapes", path, "huge").rows == [["huge:0", "float32", "[1000000,1000000]"]]
    assert (run("check", path).status, run("diff", path, path).status, run("show", path, "huge").status) == (0, 0, 0)
    assert run("eval", path, "y").fails(3, "huge", "limit")
    assert run("weights", path, "--stats").fails(3, "huge", "limit")
