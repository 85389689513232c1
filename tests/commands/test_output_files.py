"""Files that commands write."""

import os
import resource
from pathlib import Path

import pytest
from graphs import DIGITS, net, write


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
