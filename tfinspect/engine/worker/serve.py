"""The engine's process: it loads TensorFlow and answers its parent's requests, one at a time."""

import gc
import os
import pickle
import queue
import sys
import threading
import time
from typing import Any, BinaryIO

from tfinspect.engine.worker import infer
from tfinspect.engine.worker.capi import Api, StatusError
from tfinspect.engine.worker.native_session import Session

_LOAD_FAILED = -1
_OUT_OF_MEMORY = 8
_NOT_FOUND = 5


class _Service:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._sessions: dict[int, Session] = {}

    def version(self) -> str:
        return str(self._api.Version().decode())

    def load_ops(self, path: str) -> bytes:
        return self._api.load_ops(path)

    def infer_whole(self, *args: Any) -> Any:
        return infer.infer_whole(self._api, *args)

    def infer_steps(self, *args: Any) -> Any:
        return infer.infer_steps(self._api, *args)

    def open_session(self, number: int, config: bytes, target: str) -> None:
        self._sessions[number] = Session(self._api, config, target)

    def close_session(self, number: int) -> None:
        self._sessions.pop(number).close()

    def in_session(self, number: int, method: str, *args: Any) -> Any:
        return getattr(self._sessions[number], method)(*args)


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


def main(*libraries: str) -> None:
    gc.disable()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever an op prints must not reach the replies
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, requests), daemon=True).start()
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    service, failure = None, ""
    try:
        service = _Service(Api(libraries))
    except OSError as error:
        failure = str(error)
    while True:
        method, args = requests.get()
        try:
            reply = (0, getattr(service, method)(*args)) if service else (_LOAD_FAILED, failure)
        except StatusError as error:
            reply = error.args
        except MemoryError:
            reply = (_OUT_OF_MEMORY, "out of memory")
        except OSError as error:
            reply = (_NOT_FOUND, str(error))
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        del args, reply
        gc.collect(0)
