"""Seeded properties of the parsers. `pytest tests/test_properties.py --hypothesis-profile=long` fuzzes for longer."""

import contextlib
import io
import warnings
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from graphs import MOOD, graph_def, net, write
from hypothesis import given
from hypothesis import strategies as st

import tfinspect
from tfinspect import cli
from tfinspect import notes
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import Reading
from tfinspect.feeds.slot import Slot
from tfinspect.feeds.slot import Text
from tfinspect.formats.definitions import protos
from tfinspect.formats.protobuf import text_format as ours
from tfinspect.formats.protobuf import wire
from tfinspect.formats.tensorflow.blobs import Blobs
from tfinspect.tensors import dtypes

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


@st.composite
def mutated(draw, *originals):
    data = bytearray(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(data)))
        own = data[(at := draw(st.integers(0, len(data)))) : at + draw(st.integers(1, 12))]
        insert = draw(st.one_of(st.binary(max_size=2), st.just(own)))
        data[start : start + draw(st.sampled_from([0, 1, len(insert), len(insert), len(insert), len(data)]))] = insert
    return bytes(data)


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


def saved(save, array):
    save(file := io.BytesIO(), array)
    return file.getvalue()


FEEDS = (
    b'a;b\r\n1,5;"2"\n\n-3;4e2\n',
    b"1,2.5\n3,4\n",
    b'{"inputs": [[1, 2.5e3], [true, "NaN"]]}',
    b"[(1, -2j), [b'a', {'b64': 'YQ=='}]]",
    saved(np.save, np.eye(2)),
    saved(np.savez, np.eye(2)),
)


@given(
    mutated(*FEEDS),
    st.sampled_from(["", ".csv", ".json", ".npy", ".txt", ".png"]),
    st.sampled_from(["float32", "int64", "uint8", "bool", "string", "complex64", "bfloat16"]),
    st.sampled_from([None, (), (None,), (None, 2), (1, 2, 2)]),
)
def test_a_damaged_feed_fits_or_is_refused(data, suffix, dtype, shape):
    Path(f"feed{suffix}").write_bytes(data)
    text = f"@feed{suffix}" if suffix else data.decode(errors="surrogateescape")
    with contextlib.suppress(tfinspect.UsageError), warnings.catch_warnings():
        warnings.simplefilter("error")
        array = array_for(Text(text), Slot("x", dtypes.named(dtype), shape), Reading())
        assert (array.dtype, tf.TensorShape(shape).is_compatible_with(array.shape)) == (dtypes.named(dtype).numpy, True)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with tfinspect.load(write(NET, tmp_path_factory.mktemp("model") / "net.pb")) as opened:
        yield opened


ATOMS = st.sampled_from(
    [
        "x",
        "`dense/Relu`",
        "split.outputs",
        "0",
        "1",
        "-1",
        "2.5",
        "1e99",
        "2j",
        "[1,2,3]",
        "[[1],[2],[3]]",
        "[]",
        "None",
        "...",
        "'a'",
        "true",
        "int32",
        "99999999999999999999",
    ]
)
METHODS = st.sampled_from(
    ["cast", "add", "matmul", "pow", "sqrt", "abs", "sum", "mean", "argmax", "softmax", "reshape", "transpose"]
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "@", "**"]), inner),
        st.builds("({}).{}({})".format, inner, METHODS, st.lists(inner, max_size=2).map(", ".join)),
        st.builds("{}[{}{}{}]".format, inner, inner, st.sampled_from([":", ",", "::"]), inner),
        st.builds("{}([{}, {}], {})".format, st.sampled_from(["concat", "stack"]), inner, inner, inner),
    ),
    max_leaves=5,
)


@given(
    st.one_of(
        EXPRESSIONS,
        mutated(b"concat([`dense/Relu`.cast(float64)[0, :2] * -2, x.sum(axis=0)], 0)").map(
            lambda data: data.decode("latin-1")
        ),
    )
)
def test_an_expression_gives_what_it_promised_or_is_refused(model, text):
    with contextlib.suppress(tfinspect.UsageError, tfinspect.RunError):
        tensor = model.tensor(text)
        value = model.eval(tensor, {"x": [[1, 2, 3]]})
        assert (value.dtype, tf.TensorShape(tensor.shape).is_compatible_with(value.shape)) == (tensor.dtype.numpy, True)
