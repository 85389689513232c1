"""Completion in the REPL, and in bash, zsh and fish."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from graphs import DIGITS, KERAS, PROGRAM
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from terminal import Terminal

from tfinspect.commands.context import Context
from tfinspect.shell.prompt import LineCompleter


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
        ("cd con", ["conv1/", "conv2/"]),
        ("eval digits/conv1/Rel", ["digits/conv1/Relu"]),
        ("eval serve_", []),
        ("ls > ph", ["photo.png"]),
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


def offered(context, line):
    return [each.text for each in LineCompleter(context).get_completions(Document(line), CompleteEvent(True, False))]


def test_a_layer_offers_its_ops_and_only_in_the_signature_in_use():
    context = Context([str(KERAS)], in_repl=True)
    model = context.model
    assert offered(context, "eval conv")[:2] == ["conv1", "conv2"]
    assert {"conv1/Relu", "conv1/kernel"} <= set(offered(context, "eval conv1/"))
    for typed in ("conv1/", "Stateful", "StatefulPartitionedCall/", "StatefulPartitionedCall/Stat", "serv", "relu"):
        ops = [model.op(text) for text in offered(context, f"eval {typed}") if not text.endswith("/")]
        assert set(ops) <= set(model.needed_operations), typed
    model.cd("/StatefulPartitionedCall")
    assert "StatefulPartitionedCall/" in offered(context, "eval Stat")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_shell_completion_of_op_names(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    shutil.copy(DIGITS, "m.pb")
    Path("setup").write_bytes(subprocess.run([*PROGRAM, "completion", shell], capture_output=True, check=True).stdout)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    flags = {"bash": "--norc", "zsh": "-f", "fish": "--no-config"}[shell]
    terminal = Terminal(shell, flags, PATH=path, HOME=os.getcwd(), columns=160)
    start = {
        "bash": "source setup; PS1=rea'dy> '",
        "zsh": "autoload -U compinit; compinit -u -D; source setup; PS1=rea'dy> '",
        "fish": "source setup; function fish_prompt; printf rea'dy> '; end",
    }
    assert terminal.type(f"{start[shell]}\r", "ready> ")
    assert terminal.type("tfinspect ev\t", "tfinspect eval ")
    assert terminal.type("m.pb conv2/Re\t", "m.pb conv2/Relu")
    assert terminal.type(" -f im\t", "-f image")
    assert terminal.type("ze\t", "=zeros")
    terminal.child.close(force=True)
