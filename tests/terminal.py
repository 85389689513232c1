"""A pseudo-terminal for the tests of what a person sees."""

import os
import time

import pexpect
import pyte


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
