"""Files that commands write."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, PROGRAM, net, placeholder, write


def test_an_output_file_never_replaces_the_model(run):
    path = write(net, "model.npz")
    before = Path(path).read_bytes()
    assert run("weights", path, "--save", path).fails(2, "never changes")
    assert run("weights", path, "--save", "no/where.npz").fails(2, "cannot write")
    assert (Path(path).read_bytes(), os.listdir()) == (before, [path])


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.png"])
def test_a_last_write_that_fails_leaves_the_old_file(run, name):
    path = write(net)
    words = ("eval", path, "x", "--shape", "x=100,3", "--fill", "random", "--save", name)
    assert run(*words).status == 0
    size, before = Path(name).stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    Path(name).write_text("old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, before[1]))
    try:
        result = run(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert result.fails(2, "file too large")
    assert (Path(name).read_text(), sorted(os.listdir())) == ("old", [name, path])


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_mode(run, mode):
    Path("w.npz").touch()
    Path("w.npz").chmod(mode)
    assert run("weights", DIGITS, "--save", "w.npz").status == 0
    assert Path("w.npz").stat().st_mode & 0o777 == mode


@pytest.mark.parametrize(
    "words",
    [
        ("eval", "--save", "no/a.npz"),
        ("eval", "--save", "no/a.png"),
        ("trace", "--save", "no/a.npz"),
        ("profile", "--chrome-trace", "no/a.json"),
        ("diff", DIGITS, "--values", "--save", "no/a.npz"),
    ],
)
def test_a_missing_folder_is_found_before_the_run(run, words):
    """The run would fail too, for want of a feed."""
    assert run(words[0], DIGITS, *words[1:]).fails(2, "there is no folder")


@pytest.mark.parametrize(
    "name",
    ["saved_model.pb", "saved_model.pbtxt", "fingerprint.pb", "assets/new.pb", "variables/new.pb", "variables/folder"],
)
def test_no_saved_model_is_changed(run, name):
    for version in "12":
        shutil.copytree(KERAS, f"versions/{version}", copy_function=shutil.copyfile)
    Path("versions/1/assets").mkdir(exist_ok=True)
    Path("link").symlink_to("versions/1")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    for folder in ("versions/1", "versions/2", "link"):
        assert run("extract", "versions", "-o", f"{folder}/{name}").fails(2, "part of the model")
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


def test_a_file_may_go_beside_a_saved_model(run):
    shutil.copytree(KERAS, "model")
    assert run("weights", "model", "--save", "model/weights.npz").status == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_nothing_behind(number):
    """It comes while the result is verified, on a loop that never ends."""
    write(lambda: tf.identity(tf.while_loop(lambda x: x == x, lambda x: [x], [placeholder(())])[0], "y"))
    path = shutil.make_archive("model", "zip", ".", "graph.pb")
    Path("scratch").mkdir()
    environment = os.environ | {"XDG_CACHE_HOME": "/proc/self", "TMPDIR": os.path.abspath("scratch")}
    heed = partial(signal.signal, number, signal.SIG_DFL)  # a shell's background job starts with SIGINT ignored
    with subprocess.Popen([*PROGRAM, "extract", path, "y", "-o", "out.pb"], env=environment, preexec_fn=heed) as child:
        while child.poll() is None and not subprocess.getoutput("find . -name '.*.part' -size +0 2>/dev/null"):
            time.sleep(0.05)
        assert os.listdir("scratch")
        child.send_signal(number)
        try:
            child.wait(120)
        finally:
            child.kill()
    assert (child.returncode, sorted(os.listdir()), os.listdir("scratch")) == (
        128 + number,
        ["graph.pb", "model.zip", "scratch"],
        [],
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_is_not_lost_in_an_import_that_swallows_exceptions(number):
    """As that of numpy.random does."""
    Path("careless.py").write_text(f"import signal\ntry: signal.raise_signal({number:d})\nexcept: pass")
    script = """
import time
from tfinspect import cli
cli.run = lambda words: __import__("careless") and time.sleep(30)
cli.main()
"""
    heed = partial(signal.signal, number, signal.SIG_DFL)
    assert subprocess.run([sys.executable, "-c", script], preexec_fn=heed).returncode == 128 + number
