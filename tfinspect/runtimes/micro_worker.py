"""TFLite Micro's child process. Micro gives its reasons only in its log, and may crash in a tiny arena."""

import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tfinspect.process import native_log
from tfinspect.tensors.arrays import Array


class Worker:
    def __init__(self) -> None:
        self._runtime = importlib.import_module("tflite_micro.python.tflite_micro.runtime")

    def load(self, content: bytes, arena: int) -> dict[str, int]:
        """The bytes of the arena's `total`, of its planned `head`, and of its persistent `tail`."""
        with _with_reasons() as log:
            self._interpreter(content, arena).print_allocations()
        return {part: int(size) for part, size in re.findall(r"Arena allocation (\w+) (\d+)", "\n".join(log))}

    def run(self, content: bytes, arena: int, feeds: Sequence[Array], outputs: int) -> list[Array]:
        with _with_reasons():
            interpreter = self._interpreter(content, arena)
            for number, array in enumerate(feeds):
                interpreter.set_input(array, number)
            if interpreter.invoke():
                raise RuntimeError("a kernel fails")
            return [interpreter.get_output(number).copy() for number in range(outputs)]

    def _interpreter(self, content: bytes, arena: int) -> Any:
        return self._runtime.Interpreter.from_bytes(content, arena_size=arena)


@contextmanager
def _with_reasons() -> Iterator[list[str]]:
    try:
        with native_log.captured() as log:
            yield log
    except (RuntimeError, ValueError) as error:
        raise RuntimeError(next((line for line in log if line.strip()), str(error))) from None
