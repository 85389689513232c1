"""The explorer's seconds in a pseudo-terminal: python benchmarks/explorer.py start|key|search MODEL"""

import os
import statistics
import sys
import time

import pexpect


def timed(child: pexpect.spawn, keys: str, expected: str) -> float:
    """From the keys until a text arrives."""
    child.expect([pexpect.TIMEOUT, "(?!)"], timeout=0.3)
    child.expect("(?s).*", timeout=0)  # so that nothing earlier matches
    start = time.perf_counter()
    child.send(keys)
    child.expect_exact(expected)
    return time.perf_counter() - start


def main(job: str, path: str) -> float:
    start, environment = time.perf_counter(), os.environ | {"TERM": "xterm-256color"}
    child = pexpect.spawn(sys.executable, ["-m", "tfinspect", "explore", path], env=environment, dimensions=(45, 160))
    child.delaybeforesend = None
    try:
        child.expect_exact("▸".encode())
        if job == "start":
            return time.perf_counter() - start
        child.expect([pexpect.TIMEOUT, "(?!)"], timeout=8)  # the shapes are inferred meanwhile
        if job == "key":
            return statistics.median(timed(child, "j", "\x1b[1;7m") for _ in range(20))
        return max(timed(child, keys, " found") for keys in ("/r", "e", "lu_9", "\x15b"))
    finally:
        child.close(force=True)


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
