"""The parent's side of the engine."""

import itertools
import os
import pickle
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar, cast

from tfinspect import notes
from tfinspect.engine import process
from tfinspect.engine.messages import AllowTf32, AskVersion, LoadOps, Message
from tfinspect.errors import RunError, UsageError
from tfinspect.formats.definitions import installation
from tfinspect.text import brief

Reply = TypeVar("Reply")


class TensorFlowError(RunError):
    """TensorFlow's own report of a failure. `report` has it unescaped, for parsing."""

    def __init__(self, report: str) -> None:
        super().__init__(" ".join(report.split()))
        self.report = report


class Engine:
    """TensorFlow in a child process. It starts on first need, and again after a crash, a timeout or Ctrl-C."""

    def __init__(self, op_libraries: Sequence[str] = (), verbose: bool = False, tf32: bool = False) -> None:
        """With `tf32`, a GPU may round float32 products as TensorFlow does by default: values depend on the card."""
        self.tf32: bool | None = None  # whether it may, as the loaded TensorFlow says
        self._wants_tf32 = tf32
        self.generation = 0  # changes whenever the process, and so every session, is lost
        self.session_numbers = itertools.count()
        self.op_libraries = [os.path.abspath(os.path.expanduser(path)) for path in op_libraries]
        self._verbose = verbose
        self._process: process.Process | None = None
        self._op_lists: list[bytes] | None = None
        self._deadline: tuple[float, str] | None = None
        self._awaited: process.Process | None = None  # while a message is unanswered
        self._is_interrupted = False
        self._twin: Engine | None = None
        self._lock = threading.RLock()

    def __del__(self) -> None:
        self.stop()

    def with_tf32(self) -> "Engine":
        """Another engine like this one. TensorFlow keeps the kernels that it has chosen, so one cannot do both."""
        self._twin = self._twin or Engine(self.op_libraries, self._verbose, tf32=True)
        return self._twin

    def interrupt(self) -> None:
        """From any thread: end the process if it is at work, so that the call which waits for it fails."""
        if running := self._awaited:
            self._is_interrupted = True
            running.child.kill()
        if self._twin:
            self._twin.interrupt()

    def start(self) -> None:
        """Begin loading TensorFlow, without waiting for it."""
        with self._lock:
            if self._process and self._process.child.poll() is not None:
                self.stop()
            if self._process is None:
                self._process = process.take(self._verbose)

    def stop(self) -> None:
        running, self._process, self._op_lists = self._process, None, None
        if running:
            self.generation += 1
            running.stop()

    def ready(self) -> list[bytes]:
        """Wait until TensorFlow and the op libraries are loaded. Returns the libraries' OpLists."""
        with self._lock:
            self.start()
            if self._op_lists is None:
                with notes.progress("Loading TensorFlow"):
                    self._exchange(AskVersion())
                    self.tf32 = self._exchange(AllowTf32(self._wants_tf32))
                    self._op_lists = [self._load_ops(path) for path in self.op_libraries]
            return self._op_lists

    def ask(self, message: Message[Reply], meanwhile: Callable[[], object] | None = None) -> Reply:
        """Send a message and wait for its reply. `meanwhile` is work for this process to do in that time."""
        with self._lock:
            self.ready()
            return self._exchange(message, meanwhile)

    @contextmanager
    def time_limit(self, seconds: float | None, message: str) -> Iterator[None]:
        """End the calls in this block, with `message`, once they have taken `seconds` in all."""
        with self._lock:
            self.ready()
            outer = self._deadline
            if seconds is not None:
                ours = (time.monotonic() + seconds, message)
                self._deadline = min(ours, outer or ours)
            try:
                yield
            finally:
                self._deadline = outer

    def _load_ops(self, path: str) -> bytes:
        if not os.path.isfile(path):
            raise UsageError(f"The op library {path} does not exist. Give the path of a compiled op library.")
        try:
            return self._exchange(LoadOps(path))
        except TensorFlowError as error:
            raise RunError(
                f"TensorFlow cannot load the op library {path}: {error}. Use one built for this TensorFlow version."
            ) from None

    def _exchange(self, message: Message[Reply], meanwhile: Callable[[], object] | None = None) -> Reply:
        running, deadline = self._process, self._deadline
        assert running and running.child.stdin and running.child.stdout
        timer = None
        if deadline:
            timer = threading.Timer(min(deadline[0] - time.monotonic(), threading.TIMEOUT_MAX), running.child.kill)
            timer.daemon = True
            timer.start()
        try:
            self._is_interrupted, self._awaited = False, running
            pickle.dump(message, running.child.stdin, pickle.HIGHEST_PROTOCOL)
            running.child.stdin.flush()
            if meanwhile:
                meanwhile()
            code, value = pickle.load(running.child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            if self._is_interrupted:
                error = RunError("The run was interrupted.")
            elif deadline and time.monotonic() >= deadline[0]:
                error = RunError(deadline[1])
            else:
                error = self._death(running, isinstance(message, AskVersion))
            self.stop()
            raise error from None
        except BaseException:  # Ctrl-C: the only sure way to stop a run is to end its process
            self.stop()
            raise
        finally:
            self._awaited = None
            if timer:
                timer.cancel()
        if code < 0:
            self.stop()
        if code:
            raise self._refusal(code, value)
        return cast(Reply, value)

    def _refusal(self, code: int, report: str) -> RunError:
        if code < 0:
            return RunError(f"TensorFlow's C library does not load ({report}). {installation.ADVICE}")
        return TensorFlowError(report)

    def _death(self, running: process.Process, loading: bool) -> RunError:
        status, how = running.child.wait(), running.ending()
        if fatal := re.findall(r"^(?:F\d{4} |.*: F ).*?\] (.*)", running.last_words(), re.MULTILINE):
            how += f": {brief(fatal[-1], 200)}"
        if loading:
            return RunError(f"TensorFlow crashed as it loaded ({how}). {installation.ADVICE}")
        if status == -9:
            return RunError("TensorFlow's process was killed, most likely for lack of memory. Try a smaller input.")
        verbose = notes.spelled().option("verbose")
        return RunError(f"TensorFlow's process crashed ({how}). Its log shows with {verbose}.")
