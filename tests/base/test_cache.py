import os
import shutil
import subprocess
from pathlib import Path

import pytest
from graphs import DIGITS, KERAS, PROGRAM

import tfinspect
from tfinspect.base import cache


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    """It starts with TensorFlow's definitions, which take a second to make."""
    tfinspect.load(DIGITS)
    definitions = list(cache.folder().glob("definitions-*"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    cache.folder().mkdir(parents=True)
    for path in definitions:
        shutil.copy(path, cache.folder())


def archive(name):
    shutil.copytree(KERAS, f"trees/{name}/{name}")
    return shutil.make_archive(name, "gztar", f"trees/{name}")


def elsewhere(*words):
    return subprocess.run([*PROGRAM, *words], check=True, capture_output=True).stdout


def unpacked():
    return sorted(path.name for path in cache.folder().glob("archive-*/members/*"))


def test_it_is_private_and_shared_by_processes_at_once():
    path = archive("a")
    runs = [subprocess.Popen([*PROGRAM, "io", path, "-1"], stdout=subprocess.PIPE) for _ in range(4)]
    assert {each.communicate()[0] for each in runs} == {elsewhere("io", KERAS, "-1")}
    assert sorted(each.kind for each in tfinspect.cache_entries()) == ["archive", "definitions"]
    assert cache.folder().stat().st_mode & 0o777 == 0o700


def test_the_entry_that_was_used_longest_ago_goes_first(monkeypatch):
    a, b, c = map(archive, "abc")
    for path in (a, b, a):
        elsewhere("io", path)
    sizes = {each.kind: each.bytes for each in tfinspect.cache_entries()}
    os.utime(next(cache.folder().glob("definitions-*")))
    monkeypatch.setenv("TFINSPECT_CACHE_GB", str((sizes["definitions"] + 2.5 * sizes["archive"]) / 1e9))
    elsewhere("io", c)
    assert unpacked() == ["a", "c"]


def test_clearing_spares_what_is_open(run):
    elsewhere("io", archive("a"))
    with tfinspect.load(archive("b")) as model:
        assert [row["kind"] for row in run("cache", "--json").json].count("archive") == 2
        elsewhere("cache", "--clear")
        assert unpacked() == ["b"] and model.weight_value("conv1/kernel").shape == (3, 3, 1, 8)


def test_an_entry_that_lost_a_file_is_made_anew():
    elsewhere("io", path := archive("a"))
    next(cache.folder().rglob("variables.index")).unlink()
    assert elsewhere("weights", path, "--stats") == elsewhere("weights", KERAS, "--stats")


def test_a_cache_that_cannot_be_written(monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", "/proc/self")  # not even root can write there
    monkeypatch.setenv("TMPDIR", os.path.abspath("scratch"))
    assert elsewhere("io", archive("a"), "-1") == b"serving_default_image:0\nStatefulPartitionedCall_1:0\n"
    assert os.listdir("scratch") == []


def test_nothing_in_it_breaks_a_later_command(run):
    Path("precious").mkdir()
    Path("precious/file").touch()
    (cache.folder() / "archive-link").symlink_to(Path("precious").absolute())
    os.mkfifo(cache.folder() / "shapes-pipe")
    place = os.open(cache.folder(), os.O_RDONLY)
    for _ in range(3000):  # deeper than Python recurses, and longer than a path may be
        os.mkdir("deep", dir_fd=place)
        outer, place = place, os.open("deep", os.O_RDONLY, dir_fd=place)
        os.close(outer)
    os.close(place)
    elsewhere("io", archive("a"))
    elsewhere("cache", "--clear")
    assert (os.listdir(cache.folder()), os.listdir("precious")) == ([], ["file"])
