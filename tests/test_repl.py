"""The REPL: scripts, completion without a terminal, and the real thing through a pseudo-terminal."""

import io
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import psutil
import pyte
import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, MOOD, PROGRAM, net, write
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from tfinspect.commands.context import Context
from tfinspect.shell.prompt import LineCompleter


def script(run, model, *lines):
    return run("repl", model, *(word for line in lines for word in ("-c", line)))


def test_feed_let_and_unquoted_expressions(run):
    result = script(
        run,
        write(net),
        "feed x = [[1, 2, 3]]  # a comment",
        "let h = `dense/Relu` * 2",
        "eval h * -1 + 1 x[0, :1] --json",
    )
    assert result.values == [[[-12, 1, -8, 1]], [1]]
    assert result.fails(0, "Feeding x", "h is float32 [?,4]")


def test_piped_input_stops_at_the_first_failure(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeffls ^\\w$ --regex -1\r\n\nshow nothing\nls\n"))
    result = run("repl", write(net))
    assert (result.status, result.out) == (2, "x\ny\n")


def test_cd_into_scopes_calls_and_functions(run):
    result = script(
        run, KERAS, "cd conv1", "ls -t Relu -1", "cd ../conv2", "consumers Relu -1", "cd /", "ls -t Placeholder -1"
    )
    assert [line.split("/")[-2:] for line in result.out.split()] == [
        ["conv1", "Relu"],
        ["pool2", "MaxPool2d"],
        ["serving_default_image"],
    ]
    [body] = [name for name in run("functions", MOOD, "-1").out.split() if "body" in name]
    assert script(run, MOOD, f"cd {body}").fails(0, "/loop/body/")
    assert script(run, KERAS, "cd conv9").fails(2, "did you mean conv")


def test_signature_device_unfeed_and_open(run):
    assert script(run, KERAS, "signature serve", "io --json").json["signature"] == "serve"
    assert script(run, DIGITS, "device cpu:1", "eval --fill ones").fails(0, "ops on CPU:1")
    assert script(run, DIGITS, "feed image=ones", "unfeed image", "eval").fails(2, "feed image=zeros")
    assert script(run, DIGITS, "feed image=ones", f"open '{MOOD}'", "feed words=good", "feeds --json").json == [
        {"name": "serving_default_words:0", "dtype": "string", "shape": [1], "value": "good"}
    ]
    assert script(run, DIGITS, "check --json", "quit", "nonsense").json == []
    assert "Examples:\n  eval --fill random" in script(run, DIGITS, "help eval").out


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("con", ["consumers", "controls"]),
        ("eval --fi", ["--fill"]),
        ("eval --view h", ["hist", "heatmap"]),
        ("ls -t Conv", ["Conv2D"]),
        ("signature serve", ["serve"]),
        ("feed im", ["image="]),
        ("feed image=@ph", ["photo.png"]),
        ("show digits/conv1/", ["digits/conv1/bias", "digits/conv1/kernel"]),
        (
            "show StatefulPartitionedCall_1/Stat",
            ["StatefulPartitionedCall_1/StatefulPartitionedCall", "StatefulPartitionedCall_1/StatefulPartitionedCall/"],
        ),
        ("show 1/relu", ["conv1/Relu"]),
        ("eval 2 * `2/Rel", ["conv2/Relu`"]),
        ("eval `conv1/Relu`.sq", ["square(", "sqrt("]),
        ("let a = outp", ["output_0"]),
    ],
)
def test_completion(line, wanted):
    Path("photo.png").touch()
    found = LineCompleter(Context([str(KERAS)], in_repl=True)).get_completions(
        Document(line), CompleteEvent(completion_requested=True)
    )
    assert [completion.text for completion in found] == wanted


class Terminal:
    """A program in a pseudo-terminal, and what a person would see of it."""

    def __init__(self, *command, columns=80, rows=40, **environment):
        self.screen = pyte.Screen(columns, rows)
        self.stream, self.raw = pyte.ByteStream(self.screen), b""
        environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | environment
        for name in ("COLUMNS", "LINES"):
            environment.pop(name, None)
        self.child = pexpect.spawn(command[0], list(map(str, command[1:])), dimensions=(rows, columns), env=environment)
        self.screen.write_process_input = self.child.send  # answers the prompt's question about the cursor

    def shows(self, *texts):
        deadline = time.monotonic() + 60
        while not all(text in "\n".join(self.screen.display) for text in texts):
            assert time.monotonic() < deadline, "\n".join(self.screen.display)
            try:
                self.raw += (data := self.child.read_nonblocking(65536, 0.1))
                self.stream.feed(data)
            except pexpect.TIMEOUT:
                pass
        return True

    def type(self, keys, *expected):
        self.child.send(keys)
        return self.shows(*expected)

    def status(self):
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


def test_a_session_with_tab_an_error_history_and_ctrl_d(tmp_path):
    terminal = Terminal(*PROGRAM, "repl", DIGITS, XDG_STATE_HOME=str(tmp_path))
    assert terminal.shows("3,818 parameters", "Try these", "digits.pb>", "device auto")
    assert terminal.type("shapes flatten\r", "[?,256]")
    assert terminal.type("show conv2/Re", "Relu [?,8,8,16]")
    assert terminal.type("\t\r", "activations  float32 [?,8,8,16]")
    assert terminal.type("nonsense\r", "no command 'nonsense'")
    assert terminal.type("feed image=ones\r", "feeds: image")
    assert terminal.type("eval scale.max() * 510\r", "  2\x20")
    assert terminal.type("xyzzy", "digits.pb> xyzzy", "feeds: image")  # Ctrl-D counts only once the prompt is back
    terminal.child.send("\x15\x04")
    assert terminal.status() == 0
    later = Terminal(*PROGRAM, "repl", DIGITS, XDG_STATE_HOME=str(tmp_path))
    assert later.shows("digits.pb>")
    assert later.type("feed im", "feed image=ones")  # suggested from the history
    assert later.type("\x15\x12conv2", "show conv2/Relu")
    later.child.close(force=True)


def test_ctrl_c_ends_a_hung_run_but_not_the_repl():
    path = write(
        lambda: (tf.identity(tf.queue.FIFOQueue(1, tf.float32).dequeue(), "hangs"), tf.constant(424242, name="fine"))
    )
    terminal = Terminal(*PROGRAM, "repl", path)
    assert terminal.shows("graph.pb>")
    assert terminal.type("eval hangs\r", "Running")
    assert terminal.type("\x03", "Interrupted")
    assert terminal.type("eval fine\r", "424242")
    [engine] = psutil.Process(terminal.child.pid).children()
    terminal.child.sendline("quit")
    assert (terminal.status(), engine.is_running()) == (0, False)


@pytest.mark.parametrize("columns", [80, 160])
def test_a_shared_prefix_is_shown_once_and_each_name_can_be_pasted(run, columns):
    terminal = Terminal(*PROGRAM, "ls", KERAS, columns=columns, rows=120, NO_COLOR="1")
    assert terminal.shows("…/ is StatefulPartitionedCall_1/", "…/digits/conv1/Relu", " ops\x20")
    assert b"\x1b[3" not in terminal.raw
    lines = terminal.screen.display
    first = next(number for number, line in enumerate(lines) if line.startswith("name "))
    shown = [line.split()[0] for line in lines[first + 1 :] if line[0] != " "][:-1]
    names = Context([str(KERAS)]).names
    assert [names.op(name).name for name in shown] == run("ls", KERAS, "-1").out.split()


def test_long_output_goes_to_the_pager():
    assert Terminal(*PROGRAM, "ls", KERAS, rows=20, PAGER="sed -n '$s/^/paged /p'").shows("paged ")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_shell_completion_of_op_names(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    shutil.copy(DIGITS, "m.pb")
    Path("setup").write_bytes(subprocess.run([*PROGRAM, "completion", shell], capture_output=True, check=True).stdout)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    flags = {"bash": "--norc", "zsh": "-f", "fish": "--no-config"}[shell]
    terminal = Terminal(shell, flags, PATH=path, HOME=os.getcwd(), columns=160)
    assert terminal.type(
        "autoload -U compinit; compinit -u -D; " * (shell == "zsh") + "source setup; echo rea'dy'\r", "ready"
    )
    assert terminal.type("tfinspect ev\t", "tfinspect eval ")
    assert terminal.type("m.pb conv2/Re\t", "m.pb conv2/Relu")
    assert terminal.type(" -f im\t", "-f image")
    assert terminal.type("ze\t", "=zeros")
    terminal.child.close(force=True)


def test_a_minus_sign_that_is_no_flag_belongs_to_the_expression(run):
    assert script(run, write(net), "eval -x x -2 -f x=[[1,2,3]] --json").values == [[[-1, -2, -3]], [[-1, 0, 1]]]
