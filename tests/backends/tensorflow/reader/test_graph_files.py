"""Graph files as people really have them, and files that are something else."""

import gzip
import io
import pickle
import zipfile
from pathlib import Path

import pytest
from google.protobuf import text_format
from graphs import graph_def, net

import tfinspect

GRAPH = graph_def(net)
BINARY, TEXT = GRAPH.SerializeToString(), text_format.MessageToString(GRAPH)


def zipped(*names):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "{}")
    return data.getvalue()


SPELLINGS = {
    "text": TEXT.encode(),
    "gzip": gzip.compress(BINARY),
    "gzipped text": gzip.compress(TEXT.encode()),
    "mark and CRLF": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": TEXT.encode("utf-16"),
    "UTF-16 without a mark": TEXT.encode("utf-16-be"),
    "UTF-32": TEXT.encode("utf-32"),
    "comments": ("# caf\xe9: node {\n" + TEXT.replace("{\n", '{ # "\n')).encode("latin-1"),
    "one line": text_format.MessageToString(GRAPH, as_one_line=True, pointy_brackets=True).encode(),
    "lists": text_format.MessageToString(GRAPH, use_short_repeated_primitives=True).encode(),
    "unknown fields": TEXT.replace("  op:", '  new { a: [1, 2] b: "}" }\n  later: X\n  op:').encode(),
    "CR alone": ("# a comment\n" + TEXT).replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_graph(spelling):
    Path("mo dèl.pb").write_bytes(SPELLINGS[spelling])
    read = tfinspect.load("mo dèl.pb")._opened.stored.graph_def
    assert type(GRAPH).FromString(read.SerializeToString()) == GRAPH


FOREIGN = {
    "empty": b"",
    "is empty": b" \n",
    "truncated: it ends at byte 300": BINARY[:300],
    "its gzip stream stops": gzip.compress(BINARY)[:100],
    "corrupt": BINARY[:40] + b"\xff" * 20 + BINARY[60:],
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "HTML": b"\n\n<!DOCTYPE html><html></html>",
    "holds no model": zipped("model.pb"),
    "corrupt TFLite file": b"\x1c\0\0\0TFL3" + bytes(40),
    "ONNX": b"\x08\x07\x12\x07pytorch\x3a\x7f\n\x03abc",
    "Keras .h5": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "(.keras)": zipped("config.json", "metadata.json", "model.weights.h5"),
    "TensorFlow.js": b'{"format": "graph-model", "modelTopology": {}}',
    "PyTorch": zipped("archive/data.pkl"),
    "pickle": pickle.dumps({"a": 1}),
    "line 3, column 7: this string has no closing quote": b'node {\n  name: "x"\n  op: "NoOp\n}\n',
    "line 2, column 39: 'DT_FLAOT' is not a valid value": b'node {\n  op: "A" attr { key: "T" value {type:DT_FLAOT}}}',
    "lacks a closing brace": TEXT[: TEXT.index("}")].encode(),
    "no ops": b"\x22\x02\x08\x1b",
    "not a TensorFlow model": b"\xa0\x06\x01" * 9,
    "has no nodes": b"hello: 1\n",
    "nest more than": b"node { " + b"a { " * 5000,
}


@pytest.mark.parametrize("says", FOREIGN)
def test_what_cannot_be_opened_is_named(run, says):
    Path("model.pb").write_bytes(FOREIGN[says])
    assert run("ls", "model.pb").fails(3, "model.pb", says)
