"""How tensors look, and how they are saved."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import DIGITS, SAMPLES, write
from PIL import Image

from tfinspect.render.output import styled
from tfinspect.render.reports.values import Look, Values
from tfinspect.render.screen import Screen
from tfinspect.run.evaluation import Value
from tfinspect.tensors import dtypes

ARRAYS = {
    "scalar": np.array(1.5, np.float32),
    "empty": np.zeros((2, 0, 3), np.float32),
    "no rows": np.zeros((0, 3), np.float32),
    "not finite": np.array([np.nan, np.inf, -np.inf]),
    "extreme": np.array([[1.7e308, -1.7e308, 5e-324] * 4]),
    "batch": np.random.default_rng(0).normal(size=(2, 20, 30, 3)).astype(np.float16),
    "channels": np.arange(7 * 7 * 300).reshape(1, 7, 7, 300),
    "long": np.arange(5000, dtype=np.uint64),
    "bool": np.eye(3, dtype=bool),
    "complex": np.array([1 - 2j, np.nan]),
    "bfloat16": np.arange(12).astype(dtypes.named("bfloat16").numpy),
    "strings": np.array([b"\x1b[2J", b"\xff", b"x" * 500], object),
}


def shown(array, width=80, colour=False, **look):
    value = Value("t:0", dtypes.named("string" if array.dtype == object else array.dtype), array)
    return styled(Values([value], Look(**look)).lines(Screen(width, True, colour)), terminal=False)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ARRAYS)
@pytest.mark.parametrize("view", [None, "hist", "heatmap", "image", "topk"])
def test_every_kind_of_tensor_fits_the_screen_in_every_view(name, view):
    if (name, view) != ("channels", "image"):
        lines = shown(ARRAYS[name], view=view, colour=True).splitlines()
        assert (max(map(len, lines)) <= 80, 1 < len(lines) < 60, "\x1b" in "".join(lines)) == (True, True, False)


def test_the_summary_line_and_aligned_values():
    assert shown(np.array([[1.5, -20, 0], [np.nan, np.inf, 0.25]], np.float32)) == (
        "t:0  float32 [2,3]  -20 … 1.5  μ -4.56 σ 8.93  1 zero  1 NaN 1 Inf\n"
        "    1.50  -20.00    0.00\n"
        "     NaN     Inf    0.25\n"
    )


def test_the_budget_and_full():
    assert "2500" not in shown(ARRAYS["long"]).split("\n", 1)[1]
    assert shown(ARRAYS["long"], full=True).split()[-5000:] == [str(n) for n in range(5000)]


def test_json_values_are_strict_and_whole(run):
    def build():
        tf.constant([np.nan, -np.inf, 1], name="odd")
        tf.constant([b"\xff", "é\t".encode()], name="text")
        tf.constant(1 + 2j, name="complex")
        tf.quantization.quantize([1.0], 0, 1, tf.quint8, name="quantized")

    words = ("eval", write(build), "odd", "text", "complex", "quantized")
    found = run(*words, "--json")
    assert found.values == [["NaN", "-Infinity", 1], [{"base64": "/w=="}, "é\t"], {"real": 1, "imag": 2}, [255]]
    assert found.json[0]["stats"] == {"min": 1, "max": 1, "mean": 1, "std": 0, "zeros": 0, "nan": 1, "inf": 1}
    assert [row[1:4] for row in run(*words).rows[1::2]] == [
        ["string", "[2]", r'[{"base64":"/w=="},"é\\t"]'],
        ["quint8", "[1]", "[255]"],
    ]


def test_the_sample_recognises_its_digit_and_saves_pictures(run):
    feed = ("-f", f"image=@{SAMPLES / 'digit.png'}")
    assert (
        run("eval", DIGITS, *feed, "--labels", SAMPLES / "labels.txt", "--json").json[0]["top"][0][0]["label"]
        == "seven"
    )
    assert run("eval", DIGITS, "image", *feed, "--save", "same.png").status == 0
    assert np.array_equal(Image.open("same.png").convert("L"), Image.open(SAMPLES / "digit.png"))
    assert run("eval", DIGITS, "image", "pool1", *feed, "--save", "two.npy").fails(2, ".npz")
