"""One TensorFlow session for a model: adding and running jobs, deciding when to replace it, and reading summaries.

Each new job extends the session's graph. Variables and tables keep their values from job to job.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from tfinspect.backends.base import Digest, Readout
from tfinspect.backends.request import Fed, Job
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.build import Rewritten, rewrite
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand, demand_of
from tfinspect.backends.tensorflow.rewrite.draft import Destination, Held, Upload
from tfinspect.backends.tensorflow.rewrite.nodes import parse_boxed
from tfinspect.backends.tensorflow.rewrite.probes import Probe, Watch
from tfinspect.backends.tensorflow.sessions import failures
from tfinspect.backends.tensorflow.sessions.handle import Measurements, SessionHandle, to_raw
from tfinspect.backends.tensorflow.sessions.placement import choose_device, session_config
from tfinspect.base import notes
from tfinspect.base.errors import RunError
from tfinspect.graph.effects import is_update
from tfinspect.graph.traits import ONLY_READ, RESTORES
from tfinspect.model import Operation, Output
from tfinspect.process.client import WorkerError
from tfinspect.process.shared import SharedMemory
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import Stats, stats_of

_RANK_AT = 13  # the index of the rank in a summary
_SECONDS_FOR_A_NODE = 2e-5  # what each existing node adds to the time of an extension
_LEAST_SECONDS = 0.1
_LOOKUPS = {"HashTable", "HashTableV2", "LookupTableFind", "LookupTableFindV2", "LookupTableSizeV2"}
_RENEWABLE = ONLY_READ | RESTORES | _LOOKUPS  # stateful ops that give the same in a new session

_UPLOAD_BYTES = 256 << 20  # sent in one message, well under protobuf's limit for a remote session


class Outcome(NamedTuple):
    readouts: list[Readout[Array]]
    measurements: Measurements
    owners: Mapping[str, Operation]  # the op behind each node that the measurements name


class Session:
    def __init__(
        self, stored: TensorFlowModel, engine: Engine, device: str, target: str | None = None, optimize: bool = False
    ) -> None:
        self.device = choose_device(engine, device, target)
        self.size = 0  # in nodes
        self.renewal = Renewal()
        self.added: dict[Hashable, Rewritten] = {}  # the runner's record of the jobs that it can run again
        self._stored, self._engine = stored, engine
        self._config = session_config(device, target)._replace(optimize=optimize)
        self._handle = SessionHandle(engine, self._config)
        self._held = Held()
        self._numbers = itertools.count(1)

    @property
    def is_alive(self) -> bool:
        return self._handle.is_alive

    def close(self) -> None:
        if self.is_alive:
            with suppress(RunError), self._engine.time_limit(2, "closing"):
                self._handle.close()

    def add(self, job: Job, watch: Watch) -> Rewritten:
        """Extend the graph with the nodes for a job."""
        types = {output: fed.dtype for output, fed in job.feeds.items()}
        demand, seeded = demand_of(job), job.request.seeded
        return self.extend(lambda destination: rewrite(demand, types, destination._replace(seeded=seeded), watch))

    def extend(self, write: Callable[[Destination], Rewritten]) -> Rewritten:
        """Extend the graph with the nodes that `write` gives, and fill their large constants."""
        prefix = f"run{next(self._numbers)}/"
        # The optimiser folds only what it sees as a constant.
        rewritten = write(Destination(self._held, prefix, self.device.name, not self._config.optimize))
        with self._explained(rewritten):
            self._handle.extend(rewritten.graph_def)
            self.size += rewritten.size
            rewritten.graph_def = b""
            self._upload(rewritten.uploads)
        self._held = rewritten.held
        for text in rewritten.notes:
            notes.note(text)
        return rewritten

    def run(
        self,
        rewritten: Rewritten,
        feeds: Mapping[Output, Fed],
        watch: Watch,
        placement: bool = False,
        timing: bool = False,
        shared: SharedMemory | None = None,
    ) -> Outcome:
        given = {name: to_raw(*feeds[output], shared) for output, name in rewritten.placeholders.items()}
        fetches = [probe.fetch for probe in rewritten.probes if probe.fetch and not probe.is_joined]
        fetches += filter(None, [rewritten.summaries])
        taps = [probe.tap for probe in rewritten.probes if probe.tap]
        with self._explained(rewritten):
            for stage in rewritten.stages:
                if not (stage.fills and self._held.filled.issuperset(stage.fills)):
                    self._handle.run(given, [], stage.targets, shared=shared)
                    self._held.filled.update(stage.fills)
            values, measurements = self._handle.run(given, fetches, rewritten.targets, placement, timing, shared)
            columns = [name for tap in taps for name in (tap.keys, tap.rows)]
            tapped = iter(self._handle.run({}, columns, [tap.clear for tap in taps])[0] if taps else ())
        fetched, parts = iter(values), _split_summaries(values[-1]) if rewritten.summaries else iter(())
        readouts = [
            _readout(probe, tapped if probe.tap else parts if probe.is_joined else fetched, watch.cap)
            for probe in rewritten.probes
        ]
        return Outcome(readouts, measurements, rewritten.owners)

    def _upload(self, uploads: Sequence[Upload]) -> None:
        batch: list[Upload] = []
        length = 0
        for upload in uploads:
            batch.append(upload)
            length += upload.length
            if length > _UPLOAD_BYTES or upload is uploads[-1]:
                self._handle.run({each.placeholder: each.tensor() for each in batch}, [], [e.store for e in batch])
                batch, length = [], 0

    @contextmanager
    def _explained(self, rewritten: Rewritten) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            setting = failures.Setting(bool(self._config.target), self.device.type, rewritten.placeholders.keys())
            raise failures.explain(error.report, rewritten.owners, self._stored, setting) from None


class Renewal:
    """When to replace a session that has grown, so that a long REPL stays quick and small.

    That is due once its old nodes have cost as much time as it took to set up, unless it has state to lose.
    """

    def __init__(self) -> None:
        self.has_state = False
        self._wasted = self._slowest = 0.0  # in seconds

    @property
    def is_due(self) -> bool:
        return not self.has_state and self._wasted > max(self._slowest, _LEAST_SECONDS)

    def note_job(self, demand: TensorFlowDemand, nodes_before: int) -> None:
        self._wasted += nodes_before * _SECONDS_FOR_A_NODE
        is_stateful = demand.stored.registry.is_stateful
        self.has_state = self.has_state or any(
            op in demand.main.ops if is_update(op) else not (op.calls or op.type in _RENEWABLE) and is_stateful(op.type)
            for op in demand.ops
        )

    def note_time(self, seconds: float) -> None:
        """Record the time that adding a job and running it once took."""
        self._slowest = max(self._slowest, seconds)


def read_summary(summary: Array) -> Digest:
    """The shape and statistics that a probe gave for `Watch.summary`, in the layout of DebugNumericSummary."""
    if summary.dtype.kind == "i":
        return Digest(tuple(summary.tolist()), Stats(size=math.prod(summary.tolist())))
    _, size, nan, low_inf, _, zeros, _, high_inf, low, high, mean, variance, _, _, *dims = summary.tolist()
    stats = Stats(zeros=int(zeros), nan=int(nan), inf=int(low_inf + high_inf), size=int(size))
    if stats.finite:
        stats = stats._replace(min=low, max=high, mean=mean, std=math.sqrt(max(variance, 0)))
    return Digest(tuple(map(int, dims)), stats)


def _readout(probe: Probe, arrays: Iterator[Array], cap: int) -> Readout[Array]:
    """Take a probe's arrays: one for a fetch, and the keys and rows for a tap."""
    if probe.tap:
        keys, rows = next(arrays), next(arrays)
        values = [parse_boxed(row, probe.tap.dtype) for row in rows[keys.argsort()]]
    else:
        values = [next(arrays)] if probe.fetch else []
    if probe.is_whole:
        values = list(map(_summary_of, values))
    return Readout(values[:cap], gated=bool(probe.tap), last=values[cap] if len(values) > cap else None)


def _split_summaries(whole: Array) -> Iterator[Array]:
    """The parts of what `probes.joined` gave. Each has its rank, and ends with as many sizes."""
    start = 0
    while start < len(whole):
        end = start + _RANK_AT + 1 + int(whole[start + _RANK_AT])
        yield whole[start:end]
        start = end


def _summary_of(array: Array) -> Array:
    """What TensorFlow would give for `Watch.summary`, laid out as `read_summary` takes it."""
    stats = stats_of(array)
    counts = [1, stats.size, stats.nan, 0, 0, stats.zeros, 0, stats.inf]
    moments = [stats.min or 0, stats.max or 0, stats.mean or 0, (stats.std or 0) ** 2]
    return np.array([*counts, *moments, 0, array.ndim, *array.shape], np.float64)
