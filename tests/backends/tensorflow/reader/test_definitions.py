"""Finding TensorFlow's installation, and the cache of its definitions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from graphs import DIGITS, PROGRAM

import tfinspect
from tfinspect.backends.tensorflow.engine import installation


def listing(**environment):
    return subprocess.Popen(
        [*PROGRAM, "ls", DIGITS, "-1"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | environment
    )


def test_eight_first_runs_at_once_and_a_damaged_cache(tmp_path):
    runs = [listing(XDG_CACHE_HOME=str(tmp_path)) for _ in range(8)]
    assert [(run.communicate()[0][:6], run.returncode) for run in runs] == [(b"image\n", 0)] * 8
    [cached] = (tmp_path / "tfinspect").iterdir()
    size = cached.stat().st_size
    cached.write_bytes(cached.read_bytes()[:1000])
    assert listing(XDG_CACHE_HOME=str(tmp_path)).communicate()[0].startswith(b"image\n")
    assert cached.stat().st_size == size
    written = cached.stat().st_mtime_ns
    assert listing(XDG_CACHE_HOME=str(tmp_path)).communicate()[0].startswith(b"image\n")
    assert cached.stat().st_mtime_ns == written  # the mended cache is sound, so it is used as it is


def test_a_home_folder_that_cannot_be_written():
    out, err = listing(HOME="/proc/self", XDG_CACHE_HOME="").communicate()  # not even root can write there
    assert (out[:6], err) == (b"image\n", b"")


@pytest.mark.parametrize("content", [None, "not a library"])
def test_an_unusable_tensorflow_says_what_to_install(content, tmp_path):
    Path("site/tensorflow").mkdir(parents=True)
    Path("site/tensorflow/__init__.py").touch()
    for name in ("libtensorflow_framework.so.2", "libtensorflow_cc.so.2") if content else ():
        Path("site/tensorflow", name).write_text(content)
    process = listing(PYTHONPATH=str(tmp_path / "site"))
    assert (b"pip install" in process.communicate()[1], process.returncode) == (True, 4)


def test_a_missing_tensorflow_says_what_to_install(monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(tfinspect.RunError, match=r"not installed.*pip install"):
        installation.package_folder.__wrapped__()
