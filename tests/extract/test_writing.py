"""The verification, and what is left on the disk."""

import resource
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf
from graphs import KERAS, MOOD, PROGRAM, chain_with_custom_op, control_flow, net, placeholder, saved_v2, write

from tfinspect.backends.tensorflow.standalone.passes import freezing
from tfinspect.extract import extraction


def contents(path):
    return {each.name: each.read_bytes() for each in (Path(path), *Path(path).rglob("*")) if each.is_file()}


@pytest.mark.parametrize("name", ["out.pb", "out.pbtxt", "served"])
def test_the_same_command_gives_the_same_bytes(name):
    for folder in "ab":
        Path(folder).mkdir()
        subprocess.run([*PROGRAM, "extract", MOOD, "-o", f"{folder}/{name}"], check=True, capture_output=True)
    assert contents(f"a/{name}") == contents(f"b/{name}") != {}


@pytest.mark.parametrize("name", ["out.pb", "served"])
def test_a_result_that_differs_is_not_written(run, monkeypatch, tmp_path, name):
    real = freezing.freeze

    def spoiled(net, filled, read):
        return real(net, filled, lambda names: {key: value * 1.01 for key, value in read(names).items()})

    monkeypatch.setattr(freezing, "freeze", spoiled)
    Path("out.pb").write_text("old")
    assert run("extract", KERAS, "-o", name).fails(4, "Nothing was written", "output_0")
    assert contents(tmp_path) == {"out.pb": b"old"} and not Path("served").exists()


@pytest.mark.parametrize("name", ["out.pb", "served"])
def test_ctrl_c_leaves_nothing(run, monkeypatch, tmp_path, name):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(extraction, "verify", interrupted)
    assert run("extract", KERAS, "-o", name).status == 130
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["out.pb", "served"])
def test_a_full_disk_leaves_nothing(run, tmp_path, name):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    run("ls", KERAS)  # fills the cache
    done = subprocess.run([*PROGRAM, "extract", KERAS, "-o", name], preexec_fn=small_disk, capture_output=True)
    assert (done.returncode, b"Cannot write" in done.stderr) == (2, True), done.stderr
    assert list(tmp_path.iterdir()) == []


def test_places_that_are_refused(run):
    path = saved_v2(lambda _, x: -x)
    assert run("extract", path, "-o", path).fails(2, "not empty")
    assert run("extract", path, "-o", f"{path}/saved_model.pb").fails(2, "part of the model")
    assert run("extract", path, "-o", "no/out").fails(2, "no folder")
    assert run("extract", path).fails(2, "Missing option '-o'")
    Path("empty").mkdir()
    assert run("extract", path, "-o", "empty/", "--json").json["verified"]


def with_chance():
    tf.add(placeholder((2,)), tf.random.uniform((2,)), "y")


def picky():
    tf.strings.to_number(placeholder((1,), dtype=tf.string) + "z", name="y")


@pytest.mark.parametrize(
    ("graph", "why"),
    [(with_chance, "random"), (picky, "rejects the made-up input"), (chain_with_custom_op("Mystery"), "Mystery")],
)
def test_what_cannot_be_compared_is_written_with_the_reason(run, graph, why):
    done = run("extract", write(graph), "y", "-o", "out.pb", "--json")
    assert done.json["verified"] is False and why in done.err and Path("out.pb").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_a_random_op_that_a_constant_chooses_is_not_verified_by_luck(run, version):
    """This one nearly always gives the same in two runs, as a dropout of a few values often does."""

    def build():
        x, flag = placeholder((2,)), placeholder((), "flag", tf.bool)
        tf.identity(tf.cond(flag, lambda: tf.where(tf.random.uniform((2,)) < 1e-6, 0.0, x), lambda: x), "y")

    with control_flow(version):
        path = write(build)
    for flag in ("true", "false"):
        done = run("extract", path, "y", "--const", f"flag={flag}", "-o", "out.pb", "--json")
        assert (done.json["verified"], "random ops" in done.err) == (flag == "false", flag == "true")


def test_a_real_input_that_the_model_rejects_is_an_error(run):
    assert run("extract", write(picky), "y", "-f", "x=['a']", "-o", "out.pb").fails(4, "failed")


def test_the_advice_is_to_cut_past_an_op_that_cannot_run(run):
    path = write(lambda: tf.negative(tf.compat.v1.py_func(abs, [placeholder(())], tf.float32, name="python"), "y"))
    assert run("extract", path, "y", "-o", "out.pb").fails(4, "--input python")
    assert run("extract", path, "y", "-o", "out.pb", "--input", "python", "--json").json["verified"]


def test_no_verify(run):
    done = run("extract", write(net), "-o", "out.pb", "--no-verify", "--json")
    assert (done.json["verified"], done.err) == (False, "")


def test_a_file_is_read_only_if_that_is_allowed(run):
    Path("secret").write_text("hunter2")
    path = write(lambda: tf.strings.join([placeholder((), dtype=tf.string), tf.io.read_file("secret")], name="y"))
    assert run("extract", path, "y", "-o", "out.pb").fails(4, "ReadFile")
    assert "ReadFile" in run("extract", path, "y", "-o", "out.pb", "--no-verify").err
    assert b"hunter2" not in Path("out.pb").read_bytes()
    assert run("extract", path, "y", "-o", "out.pb", "--allow", "ReadFile").status == 0
    assert b"hunter2" in Path("out.pb").read_bytes()
