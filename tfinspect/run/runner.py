"""Runs requests on one model, and keeps the sessions and plans that make a repeated request cheap."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tfinspect import notes
from tfinspect.engine.client import Engine
from tfinspect.errors import RunError
from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Operation, Output
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.probes import Readout
from tfinspect.run import placement, refusals
from tfinspect.run.options import RunOptions
from tfinspect.run.session import Plan, Session
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.variables.state import State

_MOST_NODES = 60_000  # TensorFlow places a session's whole graph at each extension, so a large one is begun anew
_MOST_DEMANDS = 32


class Fed(NamedTuple):
    array: Array
    dtype: DType


class Run(NamedTuple):
    readouts: list[Readout]
    metadata: Any
    owners: Mapping[str, Operation]


class Runner:
    def __init__(self, stored: StoredModel, state: State, engine: Engine) -> None:
        self._stored, self._state, self._engine = stored, state, engine
        self._sessions: dict[tuple[object, ...], Session] = {}
        self._demands: dict[tuple[object, ...], Demand] = {}

    def close(self) -> None:
        """Free what remote servers hold for us. Local sessions end with the engine."""
        for (_, target, _), session in self._sessions.items():
            if target:
                session.close()
        self._sessions.clear()

    def demand(
        self, targets: Sequence[Output], fed: Collection[Output], allow: Collection[str], detached: bool = False
    ) -> Demand:
        key = (tuple(targets), frozenset(fed), frozenset(allow), detached)
        if key not in self._demands:
            for output in [] if detached else [*targets, *fed]:
                refusals.refuse_unreachable(output)
            if len(self._demands) >= _MOST_DEMANDS:
                del self._demands[next(iter(self._demands))]
            self._demands[key] = Demand(
                self._stored, self._state, tuple(targets), frozenset(fed), frozenset(allow), detached
            )
        return self._demands[key]

    def session(self, options: RunOptions, fresh: bool = False) -> Session:
        self._engine.ready()
        key = (placement.parse_device(options.device), options.target, options.optimize)
        session = self._sessions.get(key)
        if session is None or fresh or not session.is_alive:
            if session:
                self._sessions.pop(key).close()
            session = self._sessions[key] = Session(self._stored, self._engine, options)
        return session

    def run(
        self,
        demand: Demand,
        feeds: Mapping[Output, Fed],
        options: RunOptions,
        summary: bool = False,
        trace: bool = False,
    ) -> Run:
        """With `summary`, the readouts hold statistics. With `trace`, the metadata holds step statistics."""
        types = {output: fed.dtype for output, fed in feeds.items()}
        key = (demand, summary, options.max_iterations, options.seeded, *types.items())
        if not any(key in session.plans for session in self._sessions.values()):
            refusals.refuse(demand)
        with self._limited(options), notes.progress("Running"):
            session = self.session(options)
            if key not in session.plans or options.seeded:
                session, plan = self._prepare(session, demand, types, summary, options)
                session.plans[key] = plan
            plan = session.plans[key]
            report = not plan.has_run and not demand.detached
            report &= options.device != "auto" or bool(options.target) or not session.device.endswith("CPU:0")
            asked = protos.RunOptions(output_partition_graphs=report, trace_level=3 if trace else 0)
            try:
                readouts, metadata = session.run(plan, {output: fed.array for output, fed in feeds.items()}, asked)
            except RunError:
                if any(probe.drain for probe in plan.probes):
                    del session.plans[key]  # its taps hold the values of the failed run
                raise
        plan.has_run = True
        if report:
            where = placement.placement(metadata, plan.program.owners)
            notes.note(placement.placement_note(where, session.device))
        return Run(readouts, metadata, plan.program.owners)

    def _prepare(
        self, session: Session, demand: Demand, types: dict[Output, DType], summary: bool, options: RunOptions
    ) -> tuple[Session, Plan]:
        if session.size > _MOST_NODES:
            session = self.session(options, fresh=True)
        try:
            return session, session.prepare(demand, types, summary, options)
        except RunError:
            if not session.is_alive or not session.plans or "GPU" not in session.device:
                raise
        session = self.session(options, fresh=True)  # its variables may sit on a GPU that a new op cannot use
        return session, session.prepare(demand, types, summary, options)

    @contextmanager
    def _limited(self, options: RunOptions) -> Iterator[None]:
        message = (
            f"The run timed out after {options.timeout or 0:g} s. Raise --timeout; or, if it waits on a queue "
            "or an iterator, feed that op's output."
        )
        with self._engine.time_limit(options.timeout, message):
            yield
