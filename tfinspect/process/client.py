"""The parent's side of a child process: calls, a time limit, an interrupt, and the report of a crash."""

import pickle
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Concatenate, Generic, ParamSpec, TypeVar, cast

from tfinspect.base import notes
from tfinspect.base.errors import RunError
from tfinspect.base.text import brief
from tfinspect.process import server
from tfinspect.process.spawn import Process

Worker = TypeVar("Worker")
Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")


class WorkerError(RunError):
    """The runtime's own report of a failure. `report` has it unescaped, for parsing."""

    def __init__(self, report: str) -> None:
        super().__init__(" ".join(report.split()))
        self.report = report


class Child(Generic[Worker]):
    """A worker in a process of its own. It starts on first need, and again after a crash, a timeout or Ctrl-C."""

    def __init__(self, runtime: str, launch: Callable[[], Process], advice: str) -> None:
        """`runtime` is the name for messages, and `advice` the next step if it does not load."""
        self.generation = 0  # changes whenever the process, and so all its state, is lost
        self._runtime, self._launch, self._advice = runtime, launch, advice
        self._process: Process | None = None
        self._is_ready = self._is_interrupted = False
        self._deadline: tuple[float, str] | None = None
        self._awaited: Process | None = None  # while a call is unanswered
        self._lock = threading.RLock()

    def __del__(self) -> None:
        self.close()

    def start(self) -> None:
        """Begin loading the runtime, without waiting for it."""
        with self._lock:
            if self._process and self._process.child.poll() is not None:
                self.close()
            if self._process is None:
                self._process = self._launch()

    def ready(self) -> None:
        """Wait until the runtime is loaded."""
        with self._lock:
            self.start()
            if not self._is_ready:
                with notes.progress(f"Loading {self._runtime}"):
                    self._exchange(server.greet, ())
                    self._set_up()
                self._is_ready = True

    def close(self) -> None:
        running, self._process, self._is_ready = self._process, None, False
        if running:
            self.generation += 1
            running.stop()

    def interrupt(self) -> None:
        """From any thread: end the process if it is busy, so that the call which waits for it fails."""
        if running := self._awaited:
            self._is_interrupted = True
            running.child.kill()

    def call(
        self, method: Callable[Concatenate[Worker, Arguments], Reply], *args: Arguments.args, **named: Arguments.kwargs
    ) -> Reply:
        """Run a method of the worker in the child, and wait for its result. Raises WorkerError if it fails there."""
        return self.call_during(None, partial(method, **named) if named else method, *args)

    def call_during(self, work: Callable[[], object] | None, method: Callable[..., Reply], *arguments: object) -> Reply:
        """As `call`, and this process does `work` while it waits."""
        with self._lock:
            self.ready()
            return self._exchange(method, arguments, work)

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

    def _set_up(self) -> None:
        """A subclass initialises each new process here, through `_exchange`."""

    def _exchange(
        self, method: Callable[..., Reply], arguments: tuple[object, ...], work: Callable[[], object] | None = None
    ) -> Reply:
        running, deadline = self._process, self._deadline
        assert running and running.child.stdin and running.child.stdout
        timer = None
        if deadline:
            timer = threading.Timer(min(deadline[0] - time.monotonic(), threading.TIMEOUT_MAX), running.child.kill)
            timer.daemon = True
            timer.start()
        try:
            self._is_interrupted, self._awaited = False, running
            pickle.dump((method, arguments), running.child.stdin, pickle.HIGHEST_PROTOCOL)
            running.child.stdin.flush()
            if work:
                work()
            code, value = pickle.load(running.child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            if self._is_interrupted:
                error = RunError("The run was interrupted.")
            elif deadline and time.monotonic() >= deadline[0]:
                error = RunError(deadline[1])
            else:
                error = self._crash(running, method is server.greet)
            self.close()
            raise error from None
        except BaseException:  # Ctrl-C: the only reliable way to stop a run is to end its process
            self.close()
            raise
        finally:
            self._awaited = None
            if timer:
                timer.cancel()
        if code == server.LOAD_FAILED:
            self.close()
            raise RunError(f"{self._runtime} does not load ({value}). {self._advice}")
        if code == server.FAILED:
            raise WorkerError(value)
        return cast(Reply, value)

    def _crash(self, running: Process, is_loading: bool) -> RunError:
        status, how, name = running.child.wait(), running.ending(), self._runtime
        if fatal := re.findall(r"^(?:F\d{4} |.*: F ).*?\] (.*)", running.log_tail(), re.MULTILINE):  # abseil's format
            how += f": {brief(fatal[-1], 200)}"
        if is_loading:
            return RunError(f"{name} crashed as it loaded ({how}). {self._advice}")
        if status == -9:
            return RunError(f"{name}'s process was killed, most likely for lack of memory. Try a smaller input.")
        return RunError(f"{name}'s process crashed ({how}). Its log shows with {notes.spelled().option('verbose')}.")
