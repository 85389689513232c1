"""Every form of VALUE. A test feeds a slot directly, unless the model matters."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import net, placeholder, saved_v2, write
from PIL import Image

from tfinspect import UsageError
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import Reading
from tfinspect.feeds.slot import Slot
from tfinspect.feeds.slot import Text
from tfinspect.tensors import dtypes

TABLE = [[1, 2.5, 3], [-4, 5000, 0.25]]


def fed(text, dtype="float64", shape=None, asked=None, **reading):
    return array_for(Text(text), Slot("x", dtypes.named(dtype), shape, asked), Reading(**reading)).tolist()


def from_file(name, content, *slot, **reading):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return fed(f"@{name}", *slot, **reading)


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
        (("1", "float32", (None, 3)), "--shape x=1,3"),
        (("[1,2,3,4,5]", "float32", None, (2, 3)), "5 values.*6"),
        (("zeros", "float32", None, (10**6, 10**6)), "limit"),
        (("zeros", "float32", (3,), (4,)), "--shape"),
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


@pytest.mark.parametrize("change", [lambda a: a.astype(">f4"), np.asfortranarray, lambda a: a.astype(np.float32)])
def test_npy_in_any_byte_order_or_layout(run, change):
    np.save("x.npy", change(np.array(TABLE)))
    assert run("eval", write(net), "x", "-f", "x=@x.npy", "--json").values == [TABLE]


def test_npz_keys_and_pickles():
    np.savez("a:b.npz", one=[1], two=["é"])
    assert (fed("@a:b.npz:one"), fed("@a:b.npz:two", "string")) == ([1], ["é".encode()])
    with pytest.raises(UsageError, match="one, two"):
        fed("@a:b.npz")

    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("unpickled"),)

    np.save("trap.npy", np.array([Trap()]))
    with pytest.raises(UsageError, match="pickle"):
        fed("@trap.npy")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TABLE, indent=2).encode("utf-16"),
        json.dumps({"instances": TABLE}),
        json.dumps({"inputs": {"x": TABLE, "other": 1}}),
        json.dumps([{"name": "x:0", "dtype": "float32", "value": TABLE}]),
        "\n".join(map(json.dumps, TABLE)),
        "// exported today\n" + json.dumps(TABLE),
        "[[1, 2.5, 3,], [-4, 5e3, .25],]",
    ],
)
def test_json_files(content):
    assert from_file("x.json", content) == TABLE


@pytest.mark.parametrize(
    "content",
    [
        "1,2.5,3\n-4,5000,0.25",
        "\ufeffa;b;c\r\n1;2,5;3\r\n\r\n-4;5.000;0,25\r\n",
        'Report 2024\nExported,12\n\n"a, b",b,c\n"1","2.5","3"\n-4,"5,000",.25\n,,\n',
        "sep=|\n1|2.5|3\n\u22124|5E+03|+0.25\n",
        "größe\tb\tc\n1\t2,5\t3\n-4\t5 000\t0,25\n".encode("cp1252"),
        "a\tb\tc\r1\t2.5\t3\r-4\t5000\t0.25\r".encode("utf-16"),
        "# written by savetxt\n  1.0   2.5 3\n -4 5e3 0.25\n",
        ",0,1,2\n0,1,2.5,3\n1,-4,5000,0.25\n",
        "# Source: a; b\n```\n\uff11,2.5,3\n(4),5000,0.25\n```\n",
        ",1, 2.5 ,3,\n,-4,5000,0.25,\n",
        '"1","2,5","3"\n"-4","5000","0,25"\n',
    ],
)
@pytest.mark.parametrize("shape", [None, (None, 3)])
def test_tables_as_spreadsheets_save_them(content, shape):
    assert from_file("x.csv", content, "float64", shape) == TABLE


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("1,2,3\n4,,6\n", "line 2, column 2 is empty"),
        ("1,2,3\n4,5\n", "line 2, column 3 is empty"),
        ("a,b,c\n1,2,\n4,5,\n", "line 2, column 3 is empty"),
        ("1,2x,3\n4,5,6\n", "line 1, column 2: '2x' is not a number"),
        ("N/A\n1\n2\n", "line 1, column 1"),
        ("1,2\n3,4\nTotal,6\n", "line 3"),
        ("1;1.234\n2;3\n", "line 1: 1.234 is ambiguous.*--decimal"),
        ("1,5;2.5\n", "line 1, column 2"),
        ("5%,1\n", "not a number"),
        ("a,b\n", "no row of numbers"),
        ("\n", "empty"),
    ],
)
def test_a_doubtful_table_names_the_line_and_the_cause(content, says):
    with pytest.raises(UsageError, match=says):
        from_file("x.csv", content)


def test_tables_fit_their_input():
    assert from_file("x.csv", "1;1.234\n", decimal=",") == [[1, 1234]]
    assert from_file("x.csv", "id\n9007199254740993\n2\n", "int64", (None,)) == [2**53 + 1, 2]
    assert from_file("x.csv", "1,2,3,4\n", "int32", (None, 2, 2)) == [[[1, 2], [3, 4]]]
    assert from_file("x.csv", "1,5\n2,25\n", "float32", (None, 1)) == [[1.5], [2.25]]
    assert from_file("x.txt", "a b\r\nc\r\n", "string", (None,)) == [b"a b", b"c"]
    assert from_file("x.csv", '"a,b",c\n', "string", (None, 2)) == [[b"a,b", b"c"]]


def picture(mode, pixels, **options):
    image = Image.new(mode, (len(pixels), 1))
    image.putdata(pixels)
    image.save(data := io.BytesIO(), "PNG", **options)
    return data.getvalue()


def test_pictures(caplog):
    turned = Image.Exif()
    turned[0x0112] = 6
    slot = ("uint8", (None, None, None, 3))
    assert from_file("a.png", picture("RGBA", [(1, 2, 3, 9)]), *slot) == [[[[1, 2, 3]]]]
    assert from_file("a.png", picture("L", [7, 8], exif=turned), *slot) == [[[[7, 7, 7]], [[8, 8, 8]]]]
    assert from_file("a.png", picture("I;16", [65535]), "uint8", (1, 1, 1, 1)) == [[[[255]]]]
    assert from_file("a.png", picture("RGB", [(0, 0, 255)]), "float32", (1, 3, 2, 2), pixel_range=(-1, 1))[0][1:] == [
        [[-1] * 2] * 2,
        [[1] * 2] * 2,
    ]
    assert all(words in caplog.text for words in ("alpha dropped", "resized from 1×1 to 2×2", "from -1 to 1"))
    assert fed("@a.png", "string", ()) == Path("a.png").read_bytes()
    with pytest.raises(UsageError, match="cannot be decoded"):
        from_file("a.png", picture("RGB", [(0, 0, 9)] * 99)[:-25], *slot)


def test_examples_are_typed_by_a_parser_inside_a_function(run):
    def serve(_, x):
        spec = {
            "age": tf.io.FixedLenFeature([1], tf.float32),
            "tags": tf.io.VarLenFeature(tf.string),
            "n": tf.io.FixedLenFeature([], tf.int64, 7),
        }
        parsed = tf.function(lambda serialized: tf.io.parse_example(serialized, spec))(x)
        return {"age": parsed["age"], "n": parsed["n"], "tags": parsed["tags"].values}

    path = saved_v2(serve, tf.TensorSpec([None], tf.string, "x"))
    features = run("io", path, "--json").json["inputs"][0]["features"]
    assert [(f["name"], f["dtype"], f["required"]) for f in features] == [
        ("age", "float32", True),
        ("n", "int64", False),
        ("tags", "string", False),
    ]
    assert run("eval", path, "-f", 'x=[{"age": 3, "tags": ["é"]}, {"age": [4], "n": 1}]', "--json").values == [
        [[3], [4]],
        [7, 1],
        ["é"],
    ]
    assert run("eval", path, "age", "--fill", "ones", "--json").values == [[[1]]]
    assert run("eval", path, "-f", 'x=[{"aeg": 3}]').fails(2, "did you mean age")
    assert run("eval", path, "-f", 'x=[{"n": 3}]').fails(2, "age (float32)")


def test_notes_about_feeds(run):
    path = write(lambda: (placeholder((None, 2)), placeholder((), "idle")))
    result = run("eval", path, "x", "--fill", "zeros", "-f", "idle=1", "--json")
    assert (result.values, result.fails(0, "taken as 1", "does not read idle")) == ([[[0, 0]]], True)
    assert run("eval", path, "x", "-f", "x=1", "-f", "x:0=2").fails(2, "twice")


def test_a_parser_that_takes_one_example_at_a_time(run):
    def parse(one):
        return tf.io.parse_single_example(one, {"a": tf.io.FixedLenFeature([2], tf.float32)})["a"]

    path = saved_v2(
        lambda _, x: tf.map_fn(parse, x, fn_output_signature=tf.float32), tf.TensorSpec([None], tf.string, "x")
    )
    assert run("eval", path, "-f", 'x=[{"a": [1, 2]}]', "--json").values == [[[1, 2]]]
