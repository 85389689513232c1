"""The REPL through a pseudo-terminal."""

import psutil
import tensorflow as tf
from graphs import DIGITS, PROGRAM, write
from terminal import Terminal


def test_a_session_with_tab_an_error_history_and_ctrl_d(tmp_path):
    terminal = Terminal(*PROGRAM, "repl", DIGITS, XDG_STATE_HOME=str(tmp_path))
    assert terminal.prompts("3,818 parameters", "Try these", "digits.pb>", "device auto")
    assert terminal.enter("shapes flatten", "[?,256]")
    assert terminal.type("show conv2/Re", "> show conv2/Re ", "Relu [?,8,8,16]")
    assert terminal.type("\t", "> show conv2/Relu")
    assert terminal.enter("", "activations  float32 [?,8,8,16]")
    assert terminal.enter("nonsense", "no command 'nonsense'")
    assert terminal.enter("feed image=ones", "feeds: image")
    assert terminal.enter("eval scale.max() * 510", "\n  2\x20")
    assert terminal.type("xyzzy", "digits.pb> xyzzy", "feeds: image")
    terminal.type("\x15\x04")
    assert terminal.status() == 0
    later = Terminal(*PROGRAM, "repl", DIGITS, XDG_STATE_HOME=str(tmp_path))
    assert later.prompts("digits.pb>")
    assert later.type("feed im", "feed image=ones")  # suggested from the history
    assert later.type("\x15\x12conv2", "show conv2/Relu")
    later.child.close(force=True)


def test_ctrl_c_ends_a_hung_run_but_not_the_repl():
    path = write(
        lambda: (tf.identity(tf.queue.FIFOQueue(1, tf.float32).dequeue(), "hangs"), tf.constant(424242, name="fine"))
    )
    terminal = Terminal(*PROGRAM, "repl", path)
    assert terminal.prompts("graph.pb>")
    assert terminal.type("eval hangs\r", "Running")
    assert terminal.type("\x03", "Interrupted")
    assert terminal.prompts()
    assert terminal.enter("eval fine", "424242")
    [engine] = psutil.Process(terminal.child.pid).children()
    terminal.type("quit\r")
    assert (terminal.status(), engine.is_running()) == (0, False)
