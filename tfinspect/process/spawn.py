"""Starting and ending a child process. It imports little, so that the command line can start one early."""

import atexit
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress


class Process:
    def __init__(
        self, worker: str, arguments: Sequence[str] = (), verbose: bool = False, variables: Mapping[str, str] = {}
    ) -> None:
        """It serves `Worker(*arguments)` of the module `worker`. With `verbose`, its log goes to our stderr."""
        self._owner = os.getpid()
        self._log = None
        if not verbose:
            with suppress(OSError):
                self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        code = f"import sys; sys.path[:] = {_import_path()!r}; from tfinspect.process.server import serve; serve()"
        self.child = subprocess.Popen(
            [sys.executable, "-c", code, worker, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else self._log or subprocess.DEVNULL,
            env={**os.environ, **variables, "ORT_DISABLE_TELEMETRY": "1"},  # else onnxruntime sends telemetry
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )
        atexit.register(self.stop)
        if sys.platform == "linux":  # arrays cross a larger pipe with fewer switches between the two processes
            import fcntl

            with suppress(OSError):  # the system may allow less
                for pipe in filter(None, (self.child.stdin, self.child.stdout)):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)

    def ending(self) -> str:
        """Wait for it to end, and say how it did."""
        status = self.child.wait()
        return (signal.strsignal(-status) or f"signal {-status}") if status < 0 else f"exit status {status}"

    def log_tail(self) -> str:
        if self._log is None:
            return ""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 8192))
        return self._log.read().decode(errors="replace")

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if os.getpid() != self._owner:  # a forked copy must leave its parent's child alone
            return
        self.child.kill()
        self.child.wait()
        for file in (self.child.stdin, self.child.stdout, self._log):
            with suppress(OSError):
                if file:
                    file.close()


_early: dict[tuple[str, ...], Process] = {}  # by the worker and its arguments


def start_early(worker: str, arguments: Sequence[str] = (), variables: Mapping[str, str] = {}) -> None:
    """Let a runtime load while the caller does other work. `launched` hands the process over."""
    _early[(worker, *arguments)] = Process(worker, arguments, variables=variables)


def launched(
    worker: str, arguments: Sequence[str] = (), verbose: bool = False, variables: Mapping[str, str] = {}
) -> Process:
    """The process that was started early, or else a new one."""
    early = None if verbose else _early.pop((worker, *arguments), None)
    return early or Process(worker, arguments, verbose, variables)


def _import_path() -> list[str]:
    """The child sees our packages, but not the working folder. This tfinspect stays ahead of any other copy."""
    ours = os.path.abspath(os.path.join(__file__, *[os.pardir] * (__name__.count(".") + 1)))
    entries = [entry or os.getcwd() for entry in sys.path]
    return [entry for entry in entries if entry != os.getcwd() or entry == ours] + [ours]
