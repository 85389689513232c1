"""A pseudo-terminal for the tests of what a person sees."""

import os
import time

import pexpect
import pyte

_PATIENCE = 60  # seconds
_READING_KEYS = b"\x1b[?2004h"  # a line editor turns bracketed paste on each time that it starts to read a line


class Terminal:
    """A program in a pseudo-terminal, and what a person would see of it.

    Output arrives in pieces. Look at `screen` or `raw` only after `status`, `enter` or `prompts` has returned.
    """

    def __init__(self, *command, columns=80, rows=40, **environment):
        self.screen = pyte.Screen(columns, rows)
        self.stream, self.raw = pyte.ByteStream(self.screen), b""
        environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | environment
        for name in ("COLUMNS", "LINES"):
            environment.pop(name, None)
        self.child = pexpect.spawn(command[0], list(map(str, command[1:])), dimensions=(rows, columns), env=environment)
        self.screen.write_process_input = self.child.send  # answers the prompt's question about the cursor
        self._ended = False
        self._typed_at = 0  # how much output there was when keys were last sent

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def shows(self, *texts):
        """Wait until all the texts are on the screen."""
        return self._read_until(lambda: all(text in self.text for text in texts))

    def prompts(self, *texts):
        """Wait for a new prompt, and for the texts. Keys that are sent before a prompt may be lost or misread."""

        def is_at_prompt():
            line = self.screen.display[self.screen.cursor.y]
            return _READING_KEYS in self.raw[self._typed_at :] and line[: self.screen.cursor.x].endswith("> ")

        return self._read_until(is_at_prompt) and self.shows(*texts)

    def type(self, keys, *expected):
        self._typed_at = len(self.raw)
        self.child.send(keys)
        return self.shows(*expected)

    def enter(self, line, *expected):
        """Type a line, and wait until it has run."""
        return self.type(f"{line}\r") and self.prompts(*expected)

    def status(self):
        """Wait until the program has ended and all its output is on the screen."""
        self._read_until(lambda: self._ended)
        status = self.child.wait()
        self.child.close()
        return status

    def _read_until(self, condition):
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            assert not self._ended and time.monotonic() < deadline, self.text
            try:
                self.raw += (data := self.child.read_nonblocking(65536, 0.1))
                self.stream.feed(data)
            except pexpect.TIMEOUT:
                pass
            except pexpect.EOF:
                self._ended = True
        return True
