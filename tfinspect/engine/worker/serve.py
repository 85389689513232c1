"""The engine's process: it loads TensorFlow and answers its parent's requests, one at a time."""

import gc
import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from tfinspect.engine.messages import Message
from tfinspect.engine.worker.capi import Api, StatusError
from tfinspect.engine.worker.native_session import NativeSession
from tfinspect.engine.worker.strings import Strings
from tfinspect.formats.definitions import installation

LOAD_FAILED = -1
_OUT_OF_MEMORY = 8
_NOT_FOUND = 5


class Worker:
    """What messages work on: the loaded library and the open sessions."""

    def __init__(self, api: Api, folder: str) -> None:
        self.api, self._strings = api, Strings(api)
        self.sessions: dict[int, NativeSession] = {}
        self._unloaded = {type.encode(): path for type, path in installation.shipped_ops(folder).items()}

    def load_ops(self, path: str) -> bytes:
        """Load a library, and return its OpList. Its ops take the place of any that the wheel ships."""
        op_list = self.api.load_ops(path)
        self._unloaded = {type: each for type, each in self._unloaded.items() if type not in op_list}
        return op_list

    def load_shipped_ops(self, text: bytes) -> None:
        """Load the wheel's own op libraries for the types that `text` mentions. It may be a serialized graph."""
        for path in {path for type, path in self._unloaded.items() if type in text}:
            with suppress(StatusError):  # the op is then unknown, which matters only if the graph really has one
                self.load_ops(path)

    def open_session(self, number: int, config: bytes, target: str) -> None:
        self.sessions[number] = NativeSession(self.api, self._strings, config, target)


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
    threading.Thread(target=_listen, args=(sys.stdin.buffer, requests), daemon=True).start()
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    prepare()
    while True:
        pickle.dump(answer(requests.get()), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        gc.collect(0)


def main(folder: str, *libraries: str) -> None:
    worker: Worker | None = None
    failure = ""

    def load() -> None:
        nonlocal worker, failure
        try:
            worker = Worker(Api(libraries), folder)
        except OSError as error:
            failure = str(error)

    def answer(message: Message[object]) -> object:
        try:
            return (0, message.answer(worker)) if worker else (LOAD_FAILED, failure)
        except StatusError as error:
            return error.args
        except MemoryError:
            return _OUT_OF_MEMORY, "out of memory"
        except OSError as error:
            return _NOT_FOUND, str(error)

    answer_forever(answer, load)
