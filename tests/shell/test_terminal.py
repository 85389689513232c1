"""The REPL through a pseudo-terminal."""

import psutil
import tensorflow as tf
from graphs import DIGITS, PROGRAM, write
from terminal import Terminal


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
