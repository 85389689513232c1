"""The engine's process: it loads TensorFlow and answers its parent's requests, one at a time."""

from contextlib import suppress

from tfinspect.engine.messages import Message
from tfinspect.engine.serving import LOAD_FAILED, answer_forever
from tfinspect.engine.worker.capi import NOT_FOUND, OUT_OF_MEMORY, Api, StatusError
from tfinspect.engine.worker.native_session import NativeSession
from tfinspect.engine.worker.strings import Strings
from tfinspect.formats.definitions import installation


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
            return OUT_OF_MEMORY, "out of memory"
        except OSError as error:
            return NOT_FOUND, str(error)

    answer_forever(answer, load)
