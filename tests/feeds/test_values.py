"""Literals and generated values."""

import numpy as np
import pytest
import tensorflow as tf
from feeding import fed
from graphs import placeholder, write

import tfinspect
from tfinspect import UsageError


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (("[[1,2],[3,4]]",), [[1, 2], [3, 4]]),
        (("((1, -2.5e1,), (inf, .5))",), [[1, -25], [np.inf, 0.5]]),
        (("[True, false, 1]", "bool"), [True, False, True]),
        (("[9007199254740993, 9007199254740993.0, 1e18]", "int64"), [2**53 + 1, 2**53 + 1, 10**18]),
        (("(9007199254740993.0,)", "int64"), [2**53 + 1]),
        (("18446744073709551615", "uint64"), 2**64 - 1),
        (('[1+2j, {"real": 3, "imag": "-Infinity"}]', "complex64"), [1 + 2j, complex(3, -np.inf)]),
        (("two words", "string"), b"two words"),
        (("12", "string"), b"12"),
        (('"zeros"', "string"), b"zeros"),
        (('["é", {"base64": "/w=="}]', "string"), ["é".encode(), b"\xff"]),
        (("ones", "int8", (None, 2)), [[1, 1]]),
        (("0.5", "float32", (None, 2), (2, None)), [[0.5, 0.5], [0.5, 0.5]]),
        (("[1,2,3,4]", "int32", None, (None, 2)), [[1, 2], [3, 4]]),
        (("[1,2,3]", "int32", (None, 3)), [[1, 2, 3]]),
        (("[]", "int32", (None,)), []),
    ],
)
def test_literals(arguments, wanted):
    assert fed(*arguments) == wanted


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("3.7", "uint8"), "3.7 is not a whole number"),
        (("300", "uint8"), "300 does not fit uint8"),
        (("2", "bool"), "true or false"),
        (("1e40", "float32"), "too large"),
        (("1e400",), "too large"),
        (("70000", "float16"), "too large"),
        (("nan", "int32"), "whole number"),
        (("[[1,2],[3]]",), "row 2 has 1"),
        (("[1, null]",), "null"),
        (("[1, 2",), "not a literal"),
        (("[1]", "string"), "quotes"),
        (("[[1,2]]", "float32", (None, 3)), r"\[1,2\], not \[\?,3\]"),
        (("1", "float32", (None, 3)), r"add shapes=\{'x': \[1,3\]\} to repeat"),
        (("[1,2,3,4,5]", "float32", None, (2, 3)), "5 values.*6"),
        (("zeros", "float32", None, (10**6, 10**6)), "limit"),
        (("zeros", "float32", (3,), (4,)), r"shapes= \[4\] does not fit"),
        (("1", "resource"), "handle"),
        (("@absent.npy",), "no such file"),
    ],
)
def test_a_value_that_does_not_fit_says_why(arguments, says):
    with pytest.raises(UsageError, match=says):
        fed(*arguments)


def test_rounding_is_never_silent(caplog):
    assert fed("16777217", "float32") == 16777216
    assert "cannot hold 16777217" in caplog.text


def test_random_values_follow_the_seed():
    first, again, other = (fed("random", "float32", (3,), seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_notes_about_feeds(run):
    path = write(lambda: (placeholder((None, 2)), placeholder((), "idle")))
    result = run("eval", path, "x", "--fill", "zeros", "-f", "idle=1", "--json")
    assert (result.values, result.fails(0, "taken as 1", "does not read idle")) == ([[[0, 0]]], True)
    assert run("eval", path, "x", "-f", "x=1", "-f", "x:0=2").fails(2, "twice")


def test_a_python_string_for_a_numeric_input_is_read_as_on_the_command_line():
    np.save("x.npy", [[4, 5]])
    path = write(lambda: (placeholder((None, 2)), placeholder((), "text", tf.string)))
    with tfinspect.load(path) as model:
        found = [model.eval("x", {"x": text}).tolist() for text in ("zeros", "[1,2]", "@x.npy", "random")]
        assert found == [[[0, 0]], [[1, 2]], [[4, 5]], model.eval("x", fill="random").tolist()]
        for text in ("zeros", "[1,2]", "@x.npy"):
            assert model.eval("text", {"text": text}).tolist() == text.encode()
