"""Devices, remote targets, faults, and the installation."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, MOOD, PROGRAM, placeholder, saved_v1, scaled, write

import tfinspect
from tfinspect.formats.definitions import installation

WORDS = 'words=["good","bad","great"]'


def troubles():
    tf.identity(tf.queue.FIFOQueue(1, tf.float32).dequeue(), "hangs")
    with tf.control_dependencies([tf.raw_ops.Abort(error_msg="on purpose")]):
        tf.constant(1, name="aborts")
    tf.constant(2, name="fine")


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_ops_run_on_the_chosen_one_of_several_devices(run):
    result = run("eval", MOOD, "running", "score", "-f", WORDS, "--device", "cpu:2", "--json")
    assert result.values == [1.75, 1.75]
    assert "on CPU:2." in result.err
    assert "CPU:0" not in result.err
    assert run("devices").rows[0][:2] == ["CPU:0", "CPU"]


def test_an_absent_gpu_is_never_a_quiet_cpu_run(run):
    assert run("eval", DIGITS, "--fill", "ones", "--device", "gpu:63").fails(4, "no device gpu:63", "CPU:0")
    assert run("eval", DIGITS, "--fill", "ones", "--device", "tpu").fails(2, "not a device")


@pytest.mark.gpu
@pytest.mark.parametrize("model", [DIGITS, KERAS])
def test_a_gpu_gives_the_cpus_values(run, model):
    assert run("eval", model, "--fill", "random", "--device", "cpu", "--save", "cpu.npz").status == 0
    result = run("eval", model, "--fill", "random", "--device", "gpu", "--expect", "cpu.npz", "--atol", "1e-3")
    assert result.fails(0, "on GPU:0")


@pytest.mark.gpu
def test_ops_without_a_gpu_kernel_fall_back_and_are_reported(run):
    result = run("eval", MOOD, "running", "-f", WORDS, "--device", "gpu", "--json")
    assert (result.values, result.fails(0, "on GPU:0", "on CPU:0")) == ([1.75], True)


def test_a_remote_target_restores_variables_and_fills_tables(run):
    server = tf.distribute.Server({"worker": ["127.0.0.1:0"]}, protocol="grpc")
    target = (
        "--target",
        server.target.replace("localhost", "127.0.0.1") if isinstance(server.target, str) else server.target.decode(),
    )
    result = run("eval", MOOD, "running", "-f", WORDS, *target, "--json")
    assert (result.json[0]["iterations"], "/job:worker" in result.err) == ([1, -0.5, 1.75], True)
    assert run("eval", saved_v1(scaled), "-f", "inp=[2]", *target, "--json").values == [[6]]
    assert run("devices", *target).rows[0][0].startswith("/job:worker")


def test_an_unreachable_or_silent_target_fails(run):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        target = f"grpc://127.0.0.1:{listener.getsockname()[1]}"
        assert run("eval", DIGITS, "--fill", "ones", "--target", target).fails(4, "cannot reach", target)
        listener.listen()
        assert run("devices", "--target", target).fails(4, "does not answer")
    assert run("devices", "--target", "localhost").fails(2, "grpc://HOST:PORT")


def test_the_model_carries_on_after_a_timeout_a_crash_and_a_kill():
    with tfinspect.load(write(troubles)) as model:
        with pytest.raises(tfinspect.RunError, match="timed out"):
            model.eval("hangs", timeout=0.5)
        with pytest.raises(tfinspect.RunError, match=r"crashed.*on purpose"):
            model.eval("aborts", allow=["Abort"])
        assert model.eval("fine") == 2
        engine = psutil.Process(model.engine._process.child.pid)
        engine.kill()
        wait_for(lambda: has_ended(engine))
        assert model.eval("fine") == 2
        engine = psutil.Process(model.engine._process.child.pid)
    assert has_ended(engine)


@pytest.mark.parametrize(
    ("victim", "sent", "status", "says"),
    [
        ("parent", signal.SIGKILL, -9, b""),
        ("parent", signal.SIGINT, 130, b""),
        ("engine", signal.SIGKILL, 4, b"memory"),
    ],
)
def test_no_process_is_left_when_a_hung_run_is_ended(victim, sent, status, says):
    command = [*PROGRAM, "repl", write(troubles), "-c", "eval fine", "-c", "eval hangs"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        assert parent.stdout.readline().startswith(b"fine:0")
        time.sleep(0.5)
        [engine] = parent.children()
        (parent if victim == "parent" else engine).send_signal(sent)
        assert (says in parent.stderr.read(), parent.wait()) == (True, status)
    wait_for(lambda: has_ended(engine))


def test_tensorflows_log_shows_only_with_verbose():
    def build():
        x = placeholder(())
        with tf.control_dependencies([tf.raw_ops.PrintV2(input="chatter", output_stream="stdout")]):
            tf.negative(x, "y")

    command = [*PROGRAM, "eval", write(build), "y", "-f", "x=1"]
    quiet, verbose = (subprocess.run(command + extra, capture_output=True, text=True) for extra in ([], ["--verbose"]))
    assert (quiet.stderr, "chatter" in verbose.stderr) == ("", True)
    assert quiet.stdout == verbose.stdout == "y:0\tfloat32\t[]\t-1.0\t\n"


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


def test_the_engine_imports_nothing_from_the_working_folder(run):
    Path("pickle.py").write_text("raise SystemExit(9)")
    assert run("eval", write(troubles), "fine", "--json").values == [2]
