"""What a runtime must do for `evaluate`, `trace` and `profile`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from tfinspect.model import Operation
from tfinspect.run.request import Job
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import Stats

Reading_co = TypeVar("Reading_co", covariant=True)


@dataclass(frozen=True)
class Readout(Generic[Reading_co]):
    """What a run saw of one output, in order: one reading, unless the output is inside a loop or a branch."""

    kept: Sequence[Reading_co]
    gated: bool = False
    last: Reading_co | None = None  # set when more came than were kept

    @property
    def readings(self) -> list[Reading_co]:
        return [*self.kept] if self.last is None else [*self.kept, self.last]


class Digest(NamedTuple):
    """A value, as a trace keeps it."""

    shape: tuple[int, ...]
    stats: Stats


class Execution(NamedTuple):
    """One time that an op ran."""

    op: Operation
    kernel: str  # the op's type, or the name of a fusion that ran in its place
    device: str
    thread: int
    start: int  # in microseconds
    microseconds: float
    bytes: int  # of its outputs


class Backend(Protocol):
    """Runs jobs on one model. State, such as a variable's value, lasts from one job to the next."""

    def values(self, job: Job) -> list[Readout[Array]]:
        """One readout for each of the job's targets."""

    def summaries(self, job: Job) -> list[Readout[Digest]]:
        """As `values`, without holding the values."""

    def executions(self, job: Job) -> list[Execution]:
        """Run once, timing each op."""

    def seconds(self, job: Job) -> float:
        """Run once, and give the time that the runtime took, without that of passing values to it and back."""

    def close(self) -> None: ...
