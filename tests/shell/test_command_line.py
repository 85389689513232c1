"""Wrong calls, exit statuses and pipes."""

import os
import shlex
import subprocess

import pytest
import tensorflow as tf
from graphs import DIGITS, PROGRAM, placeholder, saved_v2, write, write_text

import tfinspect


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["lss", "m"], "did you mean ls"),
        (["ls"], "Missing argument 'MODEL'"),
        (["check"], "Missing argument 'MODEL'"),
        (["show", DIGITS], "Missing argument 'NAME'"),
        (["ls", DIGITS, "--lnog"], "--long"),
        (["ls", DIGITS, "--format", "xml"], "table tsv json"),
        (["ls", DIGITS, "--json", "-1"], "one of them"),
        (["ls", DIGITS, "(", "--regex"], "regular expression"),
        (["tree", DIGITS, "--depth", "x"], "whole number"),
        (["io", DIGITS, "extra"], "unexpected extra argument"),
        (["shapes", DIGITS, "--shape", "image=a"], "not a shape"),
        (["feed", DIGITS], "REPL"),
        ([DIGITS], "command comes first"),
    ],
)
def test_a_wrong_call_exits_2(run, words, says):
    assert run(*words).fails(2, says)


def test_missing_feeds_come_with_a_command_that_works(run):
    path = write(lambda: tf.where(placeholder((), "flag", tf.bool), placeholder((2,)), 0.0, "y"))
    result = run("eval", path)
    assert result.fails(2, "flag  bool []", "x     float32 [2]")
    assert run(*result.err.splitlines()[-1].split()[1:]).rows[0][:4] == ["y:0", "float32", "[2]", "[0.0,0.0]"]


def test_a_closed_pipe_ends_silently():
    path = write_text("".join(f'node {{ name: "n{n}" op: "NoOp" }}\n' for n in range(30_000)))
    with subprocess.Popen([*PROGRAM, "ls", path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"n0\tNoOp\t0\t\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_bug_exits_70_without_a_traceback(run, monkeypatch):
    monkeypatch.delenv("TFINSPECT_DEBUG")
    monkeypatch.setattr("tfinspect.backends.registry.open_model", None)
    assert run("ls", DIGITS).fails(70, "bug in tfinspect")


def test_version(run):
    assert run("--version").out == f"tfinspect {tfinspect.__version__}\n"


@pytest.mark.parametrize(
    ("line", "status", "says"),
    [
        ("types MODEL >&-", 4, "stdout is closed"),
        ("--version >&-", 4, "stdout is closed"),
        ("types MODEL >/dev/full", 4, "No space left"),
        ("draw MODEL -o a.dot >&-", 0, "Wrote"),
        ("show MODEL nothing 2>&-", 2, ""),
        ("draw MODEL -o a.dot 2>/dev/full", 0, ""),
        ("repl MODEL <&-", 0, ""),
    ],
)
def test_closed_and_full_streams(line, status, says):
    if "/dev/full" in line and not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    command = f"{shlex.join(PROGRAM)} {line.replace('MODEL', shlex.quote(str(DIGITS)))}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (done.returncode, says in done.stderr, len(done.stderr.splitlines())) == (status, True, bool(says))


def test_piped_eval_ends_with_the_signatures_key(run):
    path = saved_v2(lambda _, x: {"twice": x * 2}, tf.TensorSpec([], name="x"))
    assert run("eval", path, "twice", "x + 1", "-f", "x=2").rows == [
        ["PartitionedCall:0", "float32", "[]", "4.0", "", "twice"],
        ["x + 1", "float32", "[]", "3.0", "", ""],
    ]
