"""The child process that holds TensorFlow: its faults, its end and its log."""

import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import tensorflow as tf
from graphs import PROGRAM, placeholder, write

import tfinspect

pytestmark = pytest.mark.fresh_engines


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
    """A killed process shows as a zombie while its other threads are still ending, and its parent cannot tell yet."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.NoSuchProcess:
        return True


def test_the_model_carries_on_after_a_timeout_a_crash_and_a_kill():
    with tfinspect.load(write(troubles)) as model:
        with pytest.raises(tfinspect.RunError, match="timed out"):
            model.eval("hangs", timeout=0.5)
        with pytest.raises(tfinspect.RunError, match=r"crashed.*on purpose"):
            model.eval("aborts", allow=["Abort"])
        assert model.eval("fine") == 2
        engine = psutil.Process(model._opened.backend.child._process.child.pid)
        engine.kill()
        wait_for(lambda: has_ended(engine))
        assert model.eval("fine") == 2
        engine = psutil.Process(model._opened.backend.child._process.child.pid)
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
    def build():
        queue = tf.queue.FIFOQueue(1, tf.float32)
        with tf.control_dependencies([tf.io.write_file("started", "")]):
            tf.identity(queue.dequeue(), "hangs")
        tf.constant(2, name="fine")

    command = [*PROGRAM, "repl", write(build), "-c", "eval fine", "-c", "eval hangs --allow WriteFile"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        assert parent.stdout.readline().startswith(b"fine:0")
        wait_for(Path("started").exists)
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
    assert quiet.stdout == verbose.stdout == "y:0\tfloat32\t[]\t-1.0\t\t\n"


def test_the_engine_imports_nothing_from_the_working_folder(run):
    Path("pickle.py").write_text("raise SystemExit(9)")
    assert run("eval", write(troubles), "fine", "--json").values == [2]
