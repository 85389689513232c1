"""Starting and ending the engine's process. It imports little, so that the command line can start one early."""

import atexit
import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from tfinspect.errors import Error
from tfinspect.formats.definitions import installation

_spare: list["Process"] = []


class Process:
    def __init__(self, verbose: bool, module: str | None = None) -> None:
        """It runs the `main` of `module`, or else TensorFlow's worker."""
        if module:
            command = installation.child_command(module)
        else:
            folder = installation.package_folder()
            command = installation.child_command(
                "tfinspect.engine.worker.serve", folder, *installation.libraries_in(folder)
            )
        self._owner = os.getpid()
        self._log = None
        if not verbose:
            with suppress(OSError):
                self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        self.child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else self._log or subprocess.DEVNULL,
            env=None if module else installation.child_environment(verbose),
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )
        atexit.register(self.stop)

    def ending(self) -> str:
        """Wait for it to end, and say how it did."""
        status = self.child.wait()
        return (signal.strsignal(-status) or f"signal {-status}") if status < 0 else f"exit status {status}"

    def last_words(self) -> str:
        """The end of what it wrote to stderr."""
        if self._log is None:
            return ""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 8192))
        return self._log.read().decode(errors="replace")

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if os.getpid() != self._owner:  # a forked copy must leave its parent's engine alone
            return
        self.child.kill()
        self.child.wait()
        for file in (self.child.stdin, self.child.stdout, self._log):
            with suppress(OSError):
                if file:
                    file.close()


def start_early() -> None:
    """Let TensorFlow load while the caller does other work. A failure is reported when the engine is needed."""
    with suppress(Error):
        _spare.append(Process(verbose=False))


def take(verbose: bool) -> Process:
    return _spare.pop() if _spare and not verbose else Process(verbose)
