"""A child process's side of the pipe: it answers requests one at a time, and ends with its parent."""

import gc
import os
import pickle
import queue
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from tfinspect import files
from tfinspect.engine.messages import Message

LOAD_FAILED = -1  # the code of every reply, once the runtime has failed to load


def _listen(pipe: BinaryIO, requests: "queue.SimpleQueue[Message[object]]") -> None:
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


def answer_forever(answer: Callable[[Message[object]], object], prepare: Callable[[], None] = lambda: None) -> None:
    """Reply to each request with a code, 0 for success, and a value. `prepare` runs once the pipes are safe."""
    gc.disable()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever an op prints must not reach the replies
    requests: queue.SimpleQueue[Message[object]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(files.detach_stdin(), requests), daemon=True).start()
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    prepare()
    while True:
        pickle.dump(answer(requests.get()), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        gc.collect(0)
