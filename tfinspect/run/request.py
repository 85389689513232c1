"""One run, as it is asked for and as it is handed to a backend."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tfinspect.errors import UsageError
from tfinspect.model import Operation, Output
from tfinspect.run.options import RunOptions
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType

if TYPE_CHECKING:
    from tfinspect.rewrite.demand import Demand


class Fed(NamedTuple):
    """A feed that has been read, and fits its input."""

    array: Array
    dtype: DType


@dataclass(frozen=True)
class Request:
    """What to fetch, what is fed, and how. Every option is present, and `shapes` is keyed by outputs."""

    fetches: Sequence[Output]
    feeds: Mapping[Output, object]  # a Fed is ready, and a run may leave it unused without a note
    options: RunOptions
    optimize: bool = False  # run as a served model does: with the graph optimiser, and with TF32 on a GPU
    seeded: Callable[[Operation], str] | None = None  # random ops without a seed get one from this, and start afresh

    def __post_init__(self) -> None:
        timeout, cap = self.options["timeout"], self.options["max_iterations"]
        if timeout is not None and not timeout > 0:
            raise UsageError(f"A timeout of {timeout} leaves no time to run. Give a positive number of seconds.")
        if not 0 < cap < 2**62:
            raise UsageError(f"Cannot keep {cap} iterations. Give a positive number.")


class Job(NamedTuple):
    """A request whose ops are known, with an array for each input that they read."""

    request: Request
    demand: Demand
    feeds: Mapping[Output, Fed]
