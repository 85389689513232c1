"""Every flag is typed on a command line by some test. These are the ones that no other test has."""

import gc
import re
from pathlib import Path

import numpy as np
import pytest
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
