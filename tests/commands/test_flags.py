"""Every flag is typed on a command line by some test. These are the ones that no other test has."""

import gc
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tensorflow as tf
from graphs import DIGITS, MOOD, ROOT, SAMPLES, placeholder, write
from PIL import Image

from tfinspect import program
from tfinspect.shell import catalogue, parser


def test_no_flag_is_left_out():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("*.py"))
    commands = [*program.commands(), *map(catalogue.find, catalogue.REPL_ONLY)]
    flags = {each.option.flags for command in commands for each in parser.parameters(command, False)} - {()}
    assert [each for each in flags if not re.search(rf"(?<![\w-])({'|'.join(each)})(?![\w-])", tests)] == []


def test_seed(run):
    first, again, other = (run("eval", DIGITS, "--fill", "random", "--seed", seed).out for seed in "112")
    assert first == again != other


def test_pixel_range(run):
    picture = SAMPLES / "digit.png"
    [got] = run("eval", DIGITS, "image", "-f", f"image=@{picture}", "--pixel-range=-1,1", "--json").values
    np.testing.assert_allclose(np.squeeze(got), np.asarray(Image.open(picture)) / 127.5 - 1, atol=1e-6)


@pytest.mark.parametrize(("mark", "value"), [(",", 1500), (".", 1.5)])
def test_decimal(run, mark, value):
    Path("x.csv").write_text("1.500;2\n")
    path = write(lambda: placeholder((1, 2)))
    assert run("eval", path, "x", "-f", "x=@x.csv", "--decimal", mark, "--json").values == [[[value, 2]]]


def test_timeout(run):
    path = write(lambda: tf.identity(tf.while_loop(lambda x: x > 0, lambda x: [x * 1], [placeholder(())])[0], "y"))
    assert run("eval", path, "y", "-f", "x=1", "--timeout", "0.2").fails(4, "timed out after 0.2 s")
    gc.collect()  # the traceback and the feed's buffer form a cycle, which must not crash the collector


def test_max_iterations(run):
    [value] = run("eval", MOOD, "running", "-f", 'words=["good","bad","bad"]', "--max-iterations", "1", "--json").json
    assert (value["iterations"], value["capped"], value["value"]) == ([1], True, -1.25)


def test_top_and_warmup(run):
    [value] = run("eval", DIGITS, "--fill", "ones", "--view", "topk", "-k", "3", "--json").json
    assert [each["index"][1] for each in np.ravel(value["top"])] == np.argsort(value["value"][0])[:-4:-1].tolist()
    assert len(run("profile", DIGITS, "--fill", "ones", "--runs", "1", "--warmup", "0", "--top", "2").rows) == 2


def test_no_fold(run):
    path = write(lambda: tf.add(placeholder(()), tf.negative(2.0), "y"))
    for words, is_kept in (((), False), (("--no-fold",), True)):
        assert run("extract", path, "-o", "out.pb", *words).status == 0
        assert ("Neg" in run("types", "out.pb").out) == is_kept


def test_the_options_of_pictures(run):
    Image.fromarray(np.array([[[10, 20, 30], [40, 50, 60], [70, 80, 90]]], np.uint8)).save("wide.png")
    words = ("--resize", "crop", "--channels", "bgr", "--pixel-range", "0,255", "--pixel-mean", "1,2,3")
    [got] = run("eval", write(lambda: placeholder((1, 1, 1, 3))), "x", "-f", "x=@wide.png", *words, "--json").values
    assert np.ravel(got).tolist() == [59, 48, 37]


def test_the_options_of_data_sets(run):
    np.save("steps.npy", np.arange(1, 6, dtype="f4")[:, None])
    path = write(
        lambda: tf.add(placeholder((None, 1)), tf.compat.v1.placeholder(tf.float32, (None, 1), "state"), "sum")
    )
    words = ("--data", "x=steps.npy", "--stream", "--carry", "sum=state", "--limit", "4", "--batch", "2")
    assert run("eval", path, "sum", *words, "--json").values == [[1], [3], [6], [10]]
    soundfile.write("ramp.wav", np.arange(6) / 8, 8000, "FLOAT")
    windows = run("eval", write(lambda: placeholder((1, 4))), "x", "--data", "ramp.wav", "--hop", "2", "--json").values
    assert windows == [[0, 0.125, 0.25, 0.375], [0.25, 0.375, 0.5, 0.625]]
    digits = ("--data", f"{SAMPLES}/digits.npz:images", "--truth", f"{SAMPLES}/digits.npz:labels")
    assert [run("score", SAMPLES / "uneven", *digits, "--min-accuracy", bar).status for bar in ("98%", "99%")] == [0, 1]
