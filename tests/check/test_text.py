"""`invalid-text`, held against the C++ parser with which TensorFlow loads a saved_model.pbtxt."""

import ctypes
from pathlib import Path

import pytest

import tfinspect
from tfinspect.backends.findings import LEVELS
from tfinspect.backends.tensorflow.engine import installation
from tfinspect.backends.tensorflow.engine.capi import Api, StatusError

ATTRIBUTES = [
    *("i: 1", "i: 0x1F", "i: 017", "i: -3", "i: +3", "i: 1_000", "i: 0b11", "i: 0o7", "i 1", "i:: 1", "i: [1]"),
    *("i: 1 i: 2", "i: 0 i: 2", "i: 1 b: true", "i: 1;", "i: 1,,", ", i: 1", "b: True", "b: t", "novel: 1", "3: 1"),
    *("f: 1e5", "f: .5f", "f: -inf", "f: NaN", "f: Infinity", "f: +1", "f: 1_0", "f: 01.5", "f: 5.", "f: 010"),
    *("list { i: [1, 2] i: 3 }", "list { i: [] }", "list { i: [1 2] }", "list { i: [1,] }", "list { i: [[1]] }"),
    *("list: < s: 'a' \"b\" >", "list {} list {}", "list { shape [{}, {}] }", "list { shape: [{} {}] }"),
    *("shape { dim { size: 0 size: 2 } }", "shape { dim { size: 1 size: 2 } }", "shape { dim { name: '' name: 'a' } }"),
    *("tensor { dtype: DT_INVALID dtype: DT_FLOAT }", "tensor { dtype: 1 dtype: 1 }", "type: 1", "s: '#' # i: 1\n"),
]


def tensorflow_parses(folder):
    """A loader that gets past the text complains that the tag is absent."""
    api = Api(installation.libraries_in(installation.package_folder()))
    load = ctypes.CDLL(api.paths[-1]).TF_LoadSessionFromSavedModel
    pointer = ctypes.c_void_p
    load.argtypes = [pointer, pointer, ctypes.c_char_p, pointer, ctypes.c_int, pointer, pointer, pointer]
    tags = (ctypes.c_char_p * 1)(b"absent")
    with pytest.raises(StatusError) as raised:
        api.checked(load, api.NewSessionOptions(), None, folder.encode(), tags, 1, api.NewGraph(), None)
    return "matching supplied tags" in str(raised.value)


def is_passed(text):
    """Whether `check` and TensorFlow both take the text. They must agree, and it must open either way."""
    Path("model").mkdir(exist_ok=True)
    Path("model/saved_model.pbtxt").write_bytes(text)
    with tfinspect.load("model") as model:
        assert [op.name for op in model.operations] == ["a"]
        passed = model.check(ignore=[rule for rule in LEVELS if rule != "invalid-text"]) == []
    assert passed == tensorflow_parses("model"), text
    return passed


def model_text(attribute):
    node = f'node {{ name: "a" op: "NoOp" attr {{ key: "_a" value {{ {attribute} }} }} }}'
    return f'meta_graphs {{ meta_info_def {{ tags: "serve" }}\ngraph_def {{ {node} }} }}'.encode()


def test_the_verdict_is_that_of_tensorflows_parser():
    assert {is_passed(model_text(attribute)) for attribute in ATTRIBUTES} == {True, False}


def test_a_byte_order_mark_is_rejected():
    assert not is_passed(b"\xef\xbb\xbf" + model_text("i: 1"))


def test_the_finding_names_the_line_and_the_field(run):
    Path("saved_model.pbtxt").write_bytes(model_text("i: 1 i: 2"))
    assert "line 2: 'i' is given twice" in run("check", "saved_model.pbtxt", "--json").json[0]["message"]
