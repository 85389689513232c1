"""The parent's handle on TensorFlow's process."""

import itertools
import os
from collections.abc import Sequence

from tfinspect.backends.tensorflow.engine import installation
from tfinspect.backends.tensorflow.engine.worker import Worker
from tfinspect.base.errors import RunError, UsageError
from tfinspect.process.client import Child, WorkerError


class Engine(Child[Worker]):
    def __init__(self, op_libraries: Sequence[str] = (), verbose: bool = False, tf32: bool = False) -> None:
        """With `tf32`, a GPU may round float32 products as TensorFlow does by default: values depend on the card."""
        super().__init__("TensorFlow", lambda: installation.launch(verbose), installation.ADVICE)
        self.tf32: bool | None = None  # the setting that the loaded TensorFlow reports
        self.session_numbers = itertools.count()
        self.op_libraries = op_libraries
        self._verbose, self._wants_tf32 = verbose, tf32
        self._op_lists: list[bytes] = []
        self._tf32_engine: Engine | None = None

    def with_tf32(self) -> "Engine":
        """A second engine, with TF32 on. TensorFlow caches its choice of kernels, so one process cannot switch."""
        self._tf32_engine = self._tf32_engine or Engine(self.op_libraries, self._verbose, tf32=True)
        return self._tf32_engine

    def interrupt(self) -> None:
        super().interrupt()
        if self._tf32_engine:
            self._tf32_engine.interrupt()

    def op_lists(self) -> list[bytes]:
        """The serialized OpList of each op library."""
        self.ready()
        return self._op_lists

    def _set_up(self) -> None:
        self.tf32 = self._exchange(Worker.allow_tf32, (self._wants_tf32,))
        self._op_lists = list(map(self._load_ops, self.op_libraries))

    def _load_ops(self, path: str) -> bytes:
        if not os.path.isfile(path):
            raise UsageError(f"The op library {path} does not exist. Give the path of a compiled op library.")
        try:
            return self._exchange(Worker.load_ops, (path,))
        except WorkerError as error:
            raise RunError(
                f"TensorFlow cannot load the op library {path}: {error}. Use one built for this TensorFlow version."
            ) from None
