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
        "t:0  float32 [2,3]  -20 … 1.5  μ -4.56 σ 8.93  17% zero  1 NaN 1 Inf\n"
        "    1.50  -20.00    0.00\n"
        "     NaN     Inf    0.25\n"
    )


def test_the_budget_and_full():
    assert "2500" not in shown(ARRAYS["long"]).split("\n", 1)[1]
    assert shown(ARRAYS["long"], full=True).split()[-5000:] == [str(n) for n in range(5000)]


def body(array, **look):
    """The lines under the summary."""
    return shown(array, width=200, **look).splitlines()[1:]


def pixels(array, view):
    """The colours of a picture on the screen. Each character holds two pixels, one above the other."""
    value = Value("t:0", dtypes.named(array.dtype), array)
    rows = []
    for line in Values([value], Look(view)).lines(Screen(200, True, True)):
        pairs = [[list(bytes.fromhex(c[1:])) for c in style.split(" on ")] for text, style in line if text == "▀"]
        rows += zip(*pairs, strict=True)
    return np.array(rows)


@pytest.mark.parametrize("name", ["scalar", "not finite", "extreme", "bool", "bfloat16"])
def test_a_small_tensor_shows_every_value(name):
    words = " ".join(body(ARRAYS[name])).replace("true", "1").replace("false", "0").split()
    np.testing.assert_allclose(np.array(words, float), ARRAYS[name].astype(float).ravel(), rtol=1e-3)


def test_values_that_are_not_real_numbers():
    assert body(ARRAYS["complex"])[0].split() == ["1-2j", "nan+0j"]
    assert [line.strip() for line in body(ARRAYS["strings"], full=True)] == [
        r'"\u001b[2J"',
        r"b'\xff'",
        f'"{"x" * 500}"',
    ]
    assert body(ARRAYS["empty"]) == body(ARRAYS["no rows"]) == ["  (empty)"]


def test_a_large_matrix_shows_its_corners():
    array = np.arange(100 * 100).reshape(100, 100)
    *rows, footer = [line.split() for line in body(array)]
    assert (rows.pop(4), " ".join(footer)) == (["⋮"], "10,000 values; --full shows them all")
    for row, wanted in zip(rows, [*array[:4], *array[-4:]], strict=True):
        gap = row.index("…")
        assert row == [*map(str, wanted[:gap]), "…", *map(str, wanted[gap + 1 - len(row) :])]


def test_the_histogram_equals_numpys():
    array = np.random.default_rng(0).normal(size=900)
    counts, edges = np.histogram(array, 16)
    rows = [line.split() for line in body(np.append(array, [np.nan, np.inf]), view="hist")]
    assert [int(row[3]) for row in rows] == counts.tolist()
    np.testing.assert_allclose([(float(row[0]), float(row[2])) for row in rows], np.c_[edges[:-1], edges[1:]], 1e-3)
    np.testing.assert_allclose([len(row[4]) for row in rows], counts / counts.max() * 60, atol=1)
    assert body(ARRAYS["not finite"], view="hist") == ["  no finite values"]


def test_topk_gives_each_rows_largest_values_with_their_labels():
    array, labels = np.random.default_rng(0).random((2, 6)), "abcdef"
    lines = [line.split() for line in body(array, view="topk", top=3, labels=labels)]
    for number, (row, (title, *entries)) in enumerate(zip(array, (lines[:4], lines[4:]), strict=True)):
        assert title == ["row", str(number)]
        assert [(entry[0], entry[1], entry[-1]) for entry in entries] == [
            (str(index), f"{row[index]:.4g}", labels[index]) for index in np.argsort(-row)[:3]
        ]
    assert body(ARRAYS["channels"], view="topk")[0].split()[:2] == ["[0,6,6,299]", str(ARRAYS["channels"].max())]


@pytest.mark.parametrize(("black", "white"), [(0, 255), (0, 1), (-1, 1)])
def test_an_image_shows_the_pixels_of_the_first_sample(black, white):
    batch = np.random.default_rng(0).integers(0, 256, (2, 20, 30, 3))
    array = black + batch / 255 * (white - black)
    assert np.array_equal(pixels(array, "image"), batch[0])
    assert body(array, view="image")[-1].startswith(f"  black {black} to white {white}; the first of 2")


def test_a_heatmap_brightens_with_the_value():
    array = np.random.default_rng(0).random((20, 30))
    green = pixels(array, "heatmap")[..., 1].ravel()[np.argsort(array, None)]
    assert (np.diff(green) >= 0).all()
    assert len(set(green)) > 150
    assert body(array, view="heatmap")[-1].startswith(f"  dark {array.min():.4g} to yellow {array.max():.4g}")


def test_a_heatmap_shows_signs_and_what_is_not_finite():
    array = np.random.default_rng(0).choice([-2, -1, 0, 1, 3, np.nan, np.inf], (20, 30))
    colours, finite = pixels(array, "heatmap"), np.isfinite(array)
    assert np.array_equal(np.sign(colours[..., 0] - colours[..., 2])[finite], np.sign(array[finite]))
    assert np.array_equal((colours == (255, 0, 255)).all(axis=-1), ~finite)
    assert body(array, view="heatmap")[-1].startswith("  blue -3 to red 3; magenta is NaN or Inf")


def test_a_heatmap_puts_channels_side_by_side():
    array = np.random.default_rng(0).random((1, 20, 20, 2))
    beside = pixels(np.hstack([array[0, ..., 0], array[0, ..., 1]]), "heatmap")
    assert np.array_equal(np.delete(pixels(array, "heatmap"), 20, axis=1), beside)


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


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("cat\ndog\n", "dog"),
        ('["cat", "dog"]', "dog"),
        ('{"1": ["n02", "dog"], "0": ["n01", "cat"]}', "dog"),
        ('{\n"1": "cat",\n"2": "dog"\n}', None),
        ('{"cat": 0, "dog": 1}', None),
    ],
)
def test_labels_are_lines_or_json_that_counts_from_zero(run, tmp_path, text, best):
    (tmp_path / "labels").write_text(text)
    result = run("eval", write(lambda: tf.constant([[0.1, 0.9]])), "Const", "--labels", "labels", "--json")
    assert result.json[0]["top"][0][0]["label"] == best if best else result.fails(2, 'without the key "0"')
