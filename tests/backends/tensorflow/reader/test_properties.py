"""Seeded properties of the readers. `--hypothesis-profile=long` fuzzes for longer."""

import contextlib
import io
from pathlib import Path

import tensorflow as tf
from google.protobuf import text_format
from graphs import MOOD, graph_def, net
from hypothesis import given
from hypothesis import strategies as st
from strategies import mutated

from tfinspect import cli
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.reader import text_format as ours
from tfinspect.base import notes
from tfinspect.formats import wire

GraphDef = tf.compat.v1.GraphDef
NET = graph_def(net)


@st.composite
def graphs(draw):
    graph = GraphDef()
    for nodes in (graph.node, graph.library.function.add().node_def):
        for name in draw(st.lists(st.text(max_size=6), max_size=3)):
            attrs = nodes.add(name=name, op="Const", input=draw(st.lists(st.text(max_size=3), max_size=2))).attr
            attrs["value"].tensor.tensor_content = draw(st.binary(max_size=300))
            attrs["list"].list.i.extend(draw(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=3)))
            attrs["list"].list.f.extend(draw(st.lists(st.floats(width=32, allow_nan=False), max_size=3)))
            attrs["flag"].b = draw(st.booleans())
    return graph


@given(graphs(), st.integers(1, 200))
def test_the_wire_walker_agrees_with_protobuf(graph, large):
    data = graph.SerializeToString()
    blobs = Blobs(data)
    slim = GraphDef.FromString(wire.Slimmer(data, blobs.stand_in, large).slim("GraphDef", 0, len(data)))
    for node in [*slim.node, *slim.library.function[0].node_def]:
        tensor = node.attr["value"].tensor
        assert (blobs.span(tensor) is not None) == (len(blobs.content(tensor)) >= large)
        tensor.tensor_content = blobs.content(tensor)
    assert slim == graph


@given(
    graphs(),
    st.fixed_dictionaries(
        dict.fromkeys(["as_utf8", "as_one_line", "pointy_brackets", "use_short_repeated_primitives"], st.booleans())
    ),
)
def test_the_text_parser_agrees_with_protobuf(graph, style):
    text = text_format.MessageToString(graph, **style)
    assert GraphDef.FromString(ours.Parser(text.encode(), notes.Task("")).parse(protos.GraphDef.DESCRIPTOR)) == graph


def test_rare_spellings_of_text_agree_with_protobuf():
    text = r"""node: < name: 'a\x41\a' "b"; input: ["x", "y"],
        attr [{key: "k" value {list {i: [0x1f, 017, -3] f: [1f, -inf, .5e1] b: [t, 0] type: [1, DT_HALF]}}}] >"""
    parsed = GraphDef.FromString(ours.Parser(text.encode(), notes.Task("")).parse(protos.GraphDef.DESCRIPTOR))
    assert parsed == text_format.Parse(text, GraphDef())


def status_of(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return cli.run(words)


MODELS = (NET.SerializeToString(), text_format.MessageToString(NET).encode(), (MOOD / "saved_model.pb").read_bytes())


@given(mutated(*MODELS))
def test_a_damaged_model_is_read_or_refused(data):
    Path("model").write_bytes(data)
    for command in ("ls -a --json", "info --format table", "functions", "tree", "weights -a", "diff model"):
        name, *options = command.split()
        assert status_of(name, "model", *options) in (0, 2, 3, 4)
