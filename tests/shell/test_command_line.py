"""Wrong calls, exit statuses and pipes."""

import subprocess

import pytest
import tensorflow as tf
from graphs import DIGITS, PROGRAM, placeholder, write, write_text

import tfinspect


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["lss", "m"], "did you mean ls"),
        (["ls"], "MODEL is missing"),
        (["check"], "MODEL is missing"),
        (["show", DIGITS], "NAME is missing"),
        (["ls", DIGITS, "--lnog"], "--long"),
        (["ls", DIGITS, "--format", "xml"], "table tsv json"),
        (["ls", DIGITS, "--json", "-1"], "one of them"),
        (["ls", DIGITS, "(", "--regex"], "regular expression"),
        (["tree", DIGITS, "--depth", "x"], "whole number"),
        (["io", DIGITS, "extra"], "does not take"),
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
    monkeypatch.setattr("tfinspect.api.base.open_stored", None)
    assert run("ls", DIGITS).fails(70, "bug in tfinspect")


def test_version(run):
    assert run("--version").out == f"tfinspect {tfinspect.__version__}\n"
