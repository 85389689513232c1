"""The entry point. It imports as little as it can until it knows the command."""

import gc
import sys
from collections.abc import Sequence

from tfinspect import __version__, api

_NEED_TENSORFLOW = ("eval", "trace", "profile", "devices", "shapes", "show", "check", "draw")


def main() -> None:
    gc.disable()  # a command builds many small objects and frees almost none
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    gc.freeze()
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    if list(words[:1]) in (["--version"], ["-V"]):
        print(f"tfinspect {__version__}")
        return 0
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if _needs_tensorflow(words):
        api.start_early()
    from tfinspect import program
    from tfinspect.shell import dispatch

    return dispatch.guarded(lambda: program.run(words), in_repl=False)


def _needs_tensorflow(words: Sequence[str]) -> bool:
    if len(words) < 2 or {"--verbose", "--help", "-h"} & set(words):
        return False
    return words[0] in _NEED_TENSORFLOW or (words[0] == "ls" and bool({"-l", "--long", "-la", "-al"} & set(words)))
