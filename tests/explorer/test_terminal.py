"""The explorer in a real terminal."""

import subprocess
import sys

from graphs import DIGITS, KERAS
from terminal import Terminal

PROGRAM = (sys.executable, "-m", "tfinspect")


def test_keys_typed_ahead_without_colour():
    terminal = Terminal(*PROGRAM, "explore", KERAS, "--fill", "ones", rows=24, NO_COLOR="1")
    assert terminal.shows("conv2", "q quit")
    assert terminal.type("/pool2\rz", "float32 [1,4,4,16]", "brightness")
    assert b"38;2;" not in terminal.raw and b"38;5;" not in terminal.raw
    assert terminal.type("q") and terminal.status() == 0


def test_from_the_repl_and_back():
    terminal = Terminal(*PROGRAM, "repl", DIGITS, columns=160)
    assert terminal.prompts() and terminal.enter("feed image=random --shape image=3,16,16,1")
    assert terminal.type("explore conv1\r", "float32 [3,16,16,8]")
    assert terminal.type("s", "tfinspect repl", "image=3,16,16,1")
    assert terminal.type("q", "no signature") and terminal.type("eval dense\r", "float32 [3,10]")
    assert terminal.type("quit\r") and terminal.status() == 0


def test_bad_input_is_refused_before_the_screen_opens():
    terminal = Terminal(*PROGRAM, "explore", KERAS, "conv3")
    assert terminal.status() == 2 and "conv3" in terminal.text and b"\x1b[?1049h" not in terminal.raw
    terminal = Terminal(*PROGRAM, "explore", KERAS, "--against", "absent.tflite")
    assert terminal.status() == 3 and "absent.tflite" in terminal.text and b"\x1b[?1049h" not in terminal.raw


def test_it_needs_a_terminal(run):
    assert run("explore", KERAS).fails(2, "needs a terminal", "summary")


def test_the_first_screen_does_not_wait_for_numpy():
    script = "import sys, tfinspect.explorer.app; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_no_other_command_imports_textual():
    script = "import sys; from tfinspect import cli; cli.run(['--help']); sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
