"""The entry point. It imports as little as it can until it knows the command."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType

from tfinspect.backends import registry
from tfinspect.version import __version__

_RUN = ("eval", "trace", "profile", "score", "devices", "extract", "freeze")
_INFER = ("shapes", "show", "draw", "summary", "check")


def main() -> None:
    gc.disable()  # a command builds many small objects and frees almost none
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would take the runtime's cores
    finished: list[int] = []
    atexit.register(_exit_at_once, finished)  # the first to be registered runs last
    _replace_closed_streams()
    _exit_on_signals()
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    try:
        sys.stderr.flush()
    except OSError:  # notes that cannot be written must not make Python change the status to 120
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    finished.append(status)
    sys.exit(status)


def _exit_at_once(finished: Sequence[int]) -> None:
    """Skip the freeing of every module and object, which the system does at once."""
    for status in finished:
        with suppress(OSError):  # if output is left that cannot be written, Python's own exit reports it
            sys.stdout.flush()
            os._exit(status)


def _exit_on_signals() -> None:
    """Make SIGTERM and SIGHUP unwind the command as Ctrl-C does, so that partial and temporary files are removed."""
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

    def leave(number: int, frame: FrameType | None) -> None:
        if _is_importing(frame) and hasattr(signal, "setitimer"):  # Cython's modules swallow exceptions as they load
            signal.signal(signal.SIGALRM, lambda _, later: leave(number, later))
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            return
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        for each in endings:  # a second one must not cut the clean-up short
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for number in (signal.SIGINT, *endings):
        if signal.getsignal(number) != signal.SIG_IGN:  # under nohup, SIGHUP stays ignored
            signal.signal(number, leave)


def _is_importing(frame: FrameType | None) -> bool:
    while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None


def _replace_closed_streams() -> None:
    """Put the null device in the place of each closed standard stream, before another file takes its number.

    A closed stdin is then empty, and a closed stderr drops the notes. A closed stdout still fails each write.
    """
    for name, mode, access in (("stdin", "r", os.O_RDONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, access)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


def run(words: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    if list(words[:1]) in (["--version"], ["-V"]):
        return _print_version()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    _start_runtime(words)
    from tfinspect import program
    from tfinspect.shell import dispatch

    return dispatch.guarded(lambda: program.run(words), in_repl=False)


def _print_version() -> int:
    try:
        print(f"tfinspect {__version__}", flush=True)
    except OSError as error:
        from tfinspect.shell import dispatch

        return dispatch.failed_io(error)
    return 0


def _start_runtime(words: Sequence[str]) -> None:
    """Start the child process early for a command that will need it, so that it loads while we import."""
    if len(words) < 2 or {"--verbose", "--help", "-h"} & set(words):
        return
    only_shapes = words[0] in _INFER or (words[0] == "ls" and bool({"-l", "--long", "-la", "-al"} & set(words)))
    if only_shapes or words[0] in _RUN or (words[0] == "diff" and "--values" in words):
        registry.start_early(words[1:], only_shapes)
