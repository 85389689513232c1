"""One TensorFlow session for a model. Each new job extends its graph, and variables and tables last across them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tfinspect import notes
from tfinspect.engine.client import Engine, TensorFlowError
from tfinspect.engine.measurements import Measurements
from tfinspect.engine.sessions import SessionHandle, to_raw
from tfinspect.errors import RunError
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Operation, Output
from tfinspect.rewrite.boxes import parse_boxed
from tfinspect.rewrite.build import Rewritten, rewrite
from tfinspect.rewrite.draft import Destination, Held, Upload
from tfinspect.rewrite.probes import Probe, Watch
from tfinspect.run.backend import Readout
from tfinspect.run.request import Fed, Job
from tfinspect.run.tensorflow import failures
from tfinspect.run.tensorflow.placement import choose_device, session_config
from tfinspect.run.tensorflow.renewal import Renewal
from tfinspect.run.tensorflow.summaries import split_summaries, summary_of
from tfinspect.tensors.arrays import Array

_UPLOAD_BYTES = 256 << 20  # sent in one message, well under protobuf's limit for a remote session


class Outcome(NamedTuple):
    readouts: list[Readout[Array]]
    measurements: Measurements
    owners: Mapping[str, Operation]  # the op behind each node that the measurements name


class Session:
    def __init__(
        self, stored: StoredModel, engine: Engine, device: str, target: str | None = None, optimize: bool = False
    ) -> None:
        self.device = choose_device(engine, device, target)
        self.size = 0  # in nodes
        self.renewal = Renewal()
        self.added: dict[Hashable, Rewritten] = {}  # the backend's record of the jobs that it can run again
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
        return self.extend(lambda place: rewrite(job.demand, types, place._replace(seeded=job.request.seeded), watch))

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
    ) -> Outcome:
        given = {name: to_raw(*feeds[output]) for output, name in rewritten.placeholders.items()}
        fetches = [probe.fetch for probe in rewritten.probes if probe.fetch and not probe.is_joined]
        fetches += filter(None, [rewritten.summaries])
        taps = [probe.tap for probe in rewritten.probes if probe.tap]
        with self._explained(rewritten):
            for stage in rewritten.stages:
                if not (stage.fills and self._held.filled.issuperset(stage.fills)):
                    self._handle.run(given, [], stage.targets)
                    self._held.filled.update(stage.fills)
            values, measurements = self._handle.run(given, fetches, rewritten.targets, placement, timing)
            columns = [name for tap in taps for name in (tap.keys, tap.rows)]
            tapped = iter(self._handle.run({}, columns, [tap.clear for tap in taps])[0] if taps else ())
        fetched, parts = iter(values), split_summaries(values[-1]) if rewritten.summaries else iter(())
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
        except TensorFlowError as error:
            setting = failures.Setting(bool(self._config.target), self.device.type, rewritten.placeholders.keys())
            raise failures.explain(error.report, rewritten.owners, self._stored, setting) from None


def _readout(probe: Probe, arrays: Iterator[Array], cap: int) -> Readout[Array]:
    """Take a probe's arrays: one for a fetch, and the keys and rows for a tap."""
    if probe.tap:
        keys, rows = next(arrays), next(arrays)
        values = [parse_boxed(row, probe.tap.dtype) for row in rows[keys.argsort()]]
    else:
        values = [next(arrays)] if probe.fetch else []
    if probe.is_whole:
        values = list(map(summary_of, values))
    return Readout(values[:cap], gated=bool(probe.tap), last=values[cap] if len(values) > cap else None)
