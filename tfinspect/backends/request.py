"""One run: the caller's `Request`, the ops that it needs (`Demand`), and the `Job` that a backend gets."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tfinspect.backends.options import RunOptions
from tfinspect.base.errors import UsageError
from tfinspect.graph.needs import Needs
from tfinspect.graph.stored import StoredModel
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.model import Operation, Output
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfinspect.process.shared import SharedMemory

LOCAL = "/job:localhost/replica:0/task:0/device:"  # how the name of each device on this machine starts


class Device(NamedTuple):
    """A processor that a runtime offers. Its memory is in bytes."""

    name: str
    type: str
    memory: int

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(LOCAL)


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
    seeded: Callable[[Operation], str] | None = None  # unseeded random ops get a seed from this, and restart
    shared: SharedMemory | None = None  # the backend may put large results here, and take feeds from here

    def __post_init__(self) -> None:
        timeout, cap = self.options["timeout"], self.options["max_iterations"]
        if timeout is not None and not timeout > 0:
            raise UsageError(f"A timeout of {timeout} leaves no time to run. Give a positive number of seconds.")
        if not 0 < cap < 2**62:
            raise UsageError(f"Cannot keep {cap} iterations. Give a positive number.")

    def with_options(self, **changes: Unpack[RunOptions]) -> Request:
        return replace(self, options={**self.options, **changes})


class Demand:
    """The part of a model that gives `targets` when `fed` have values. `allow` holds the unsafe op types that may run.

    With `detached`, feeds count as outside their loops and branches, as for an expression run once per iteration.
    """

    def __init__(
        self,
        stored: StoredModel,
        targets: Sequence[Output],
        fed: Collection[Output],
        allow: Collection[str] = (),
        detached: bool = False,
    ) -> None:
        self.stored, self.targets, self.fed, self.allow, self.detached = stored, targets, fed, allow, detached
        self.main = self._main_needs()
        self._parts = [self.main]  # a subclass adds what must run first

    @cached_property
    def ops(self) -> dict[Operation, None]:
        """Every op of the model that may run."""
        return {op: None for part in self._parts for op in part.ops}

    @cached_property
    def used_feeds(self) -> dict[Output, None]:
        return {output: None for part in self._parts for output in part.fed}

    @cached_property
    def missing(self) -> list[Output]:
        """The placeholders that need a value, in stored order."""
        found = [Output(op, 0) for op in self.ops if op.type in PLACEHOLDERS]
        return sorted((o for o in found if o not in self.stored.assets), key=lambda output: output.op.position)

    def _main_needs(self) -> Needs:
        return Needs([*self.targets, *self.stored.run_with(self.targets)], self.fed)


class Job(NamedTuple):
    """A request whose ops are known, with an array for each input that they read."""

    request: Request
    demand: Demand
    feeds: Mapping[Output, Fed]
