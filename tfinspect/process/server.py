"""The child's side of the pipe: it answers calls one at a time, and ends with its parent.

A request is a pickled function with its arguments, and the function gets the worker first. A reply is a code and a
value: the result, or the text of the error.
"""

import gc
import importlib
import os
import pickle
import queue
import sys
import threading
import time
from typing import Any, BinaryIO

DONE, FAILED, LOAD_FAILED = range(3)


def serve() -> None:
    gc.disable()
    replies, pipe = os.fdopen(os.dup(1), "wb"), os.fdopen(os.dup(0), "rb")
    os.dup2(2, 1)  # whatever an op prints must not reach the replies
    # On Windows, loading a library such as NumPy's deadlocks while another thread waits on descriptor 0.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    module = importlib.import_module(sys.argv[1])  # before the first request, which imports it in the other thread
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    try:
        worker, failure = module.Worker(*sys.argv[2:]), None
    except (ImportError, OSError) as error:
        worker, failure = None, (LOAD_FAILED, str(error))
    gc.freeze()  # or the first call would wait for a walk over all that was imported
    while True:
        request = requests.get()
        pickle.dump(failure or _answer(worker, *request), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        del request
        gc.collect(0)


def greet(worker: object) -> None:
    """The first call, whose reply shows that the runtime has loaded."""


def _answer(worker: object, function: Any, arguments: tuple[object, ...]) -> tuple[int, object]:
    try:
        return DONE, function(worker, *arguments)
    except MemoryError:
        return FAILED, "out of memory"
    except Exception as error:  # each runtime has errors of its own
        return FAILED, str(error) or type(error).__name__


def _listen(pipe: BinaryIO, requests: "queue.SimpleQueue[Any]") -> None:
    """Queue the requests, and end the process when the parent's end of the pipe closes, even in mid-run."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def _watch(parent: int) -> None:
    """End with the parent even if a process that it forked holds the pipe open."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)
