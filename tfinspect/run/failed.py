"""The error for a failed run, with what `check` needs to say why."""

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from tfinspect.errors import RunError
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Operation


class Fault(Enum):
    """The kinds of failure that have different cures."""

    MEMORY = auto()
    COMPILATION = auto()  # XLA rejects a call
    VERSION = auto()  # the graph shuts this runtime out
    NO_KERNEL = auto()
    LAYOUT = auto()  # channels first, on a CPU
    FILE = auto()
    PIPELINE = auto()
    EMPTY = auto()  # a variable or a table was never filled
    SHAPES = auto()  # or indices and other values that an op rejects
    OTHER = auto()


class Failure(NamedTuple):
    cause: str  # a sentence that gives no advice
    fault: Fault
    stored: StoredModel
    op: Operation | None  # the one that failed, if the runtime names it
    ops: Collection[Operation]  # all those of the run
    fed_inside: bool  # a feed replaces a computed value, so the model's own shapes may not hold


class FailedRunError(RunError):
    """A run that the runtime began and gave up."""

    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(message)
        self.failure = failure

    def __reduce__(self) -> tuple[type[RunError], tuple[str]]:
        """The model stays behind when the error is pickled, as a process pool does."""
        return RunError, (str(self),)
