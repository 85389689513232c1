"""Runs jobs in TensorFlow, and keeps the sessions that make a repeated job cheap."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tfinspect.backends.base import Digest, Execution, Readout
from tfinspect.backends.request import Device, Job, Request
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.build import Rewritten
from tfinspect.backends.tensorflow.rewrite.demand import demand_of
from tfinspect.backends.tensorflow.rewrite.probes import Watch
from tfinspect.backends.tensorflow.sessions import refusals
from tfinspect.backends.tensorflow.sessions.owners import executions_of, placement_note
from tfinspect.backends.tensorflow.sessions.placement import choose_device, has_tf32, parse_device
from tfinspect.backends.tensorflow.sessions.session import Outcome, Session, read_summary
from tfinspect.backends.tensorflow.sessions.sources import Sources, reads_files_again
from tfinspect.base import notes
from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.base.snapshot import ModelChangedError
from tfinspect.tensors.arrays import Array

_MOST_NODES = 60_000  # TensorFlow places a session's whole graph at each extension, so a large one is restarted


class Runner:
    def __init__(self, stored: TensorFlowModel, engine: Engine) -> None:
        self._stored, self._engine = stored, engine
        self._tf32_engine = engine.with_tf32()  # it starts only if a GPU is profiled
        self._devices: dict[tuple[object, str | None], Device] = {}  # what `auto` and the like stand for, by target
        self._sessions: dict[tuple[str, str | None, bool], Session] = {}  # by device name, target and `optimize`
        self._sources = Sources(stored)

    def values(self, job: Job) -> list[Readout[Array]]:
        return self._run(job).readouts

    def summaries(self, job: Job) -> list[Readout[Digest]]:
        return [
            Readout(list(map(read_summary, r.kept)), r.gated, None if r.last is None else read_summary(r.last))
            for r in self._run(job, summary=True).readouts
        ]

    def executions(self, job: Job) -> list[Execution]:
        outcome = self._run(job, timing=True)
        return executions_of(outcome.measurements, outcome.owners)

    def seconds(self, job: Job) -> float:
        return self._run(job).measurements.seconds

    def reset(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()

    def close(self) -> None:
        """Free what remote servers hold for this runner. Local sessions end with the engine."""
        for (_, target, _), session in self._sessions.items():
            if target:
                session.close()
        self._sessions.clear()
        self._devices.clear()
        self._tf32_engine.close()

    def _run(self, job: Job, summary: bool = False, timing: bool = False) -> Outcome:
        request, options = job.request, job.request.options
        watch = Watch(summary, options["max_iterations"])
        key = (job.demand, watch, bool(request.seeded), *((output, fed.dtype) for output, fed in job.feeds.items()))
        if not any(key in session.added for session in self._sessions.values()):
            self._sources.verify()
            refusals.refuse(demand_of(job))
        limit = (options["timeout"], _timed_out(options["timeout"]))
        with self._engine.time_limit(*limit):
            engine = self._engine_for(request)
        with engine.time_limit(*limit), notes.progress("Running"):
            session = self._session(request)
            is_new = key not in session.added or bool(request.seeded)
            start = time.perf_counter()
            reads_files = is_new or reads_files_again(session.added[key], demand_of(job))
            with self._reading_files(request) if reads_files else nullcontext():
                if is_new:
                    session, rewritten = self._add(session, job, watch)
                    session.added[key] = rewritten
                    if rewritten.uploads:
                        self._stored.blobs.verify()  # the engine has read them from the graph's file by now
                rewritten = session.added[key]
                is_usual = options["device"] == "auto" and not options["target"] and session.device.type == "CPU"
                report = is_new and not job.demand.detached and not is_usual
                try:
                    outcome = session.run(rewritten, job.feeds, watch, report, timing, request.shared)
                except RunError:
                    if any(probe.tap for probe in rewritten.probes):
                        del session.added[key]  # its taps hold the values of the failed run
                    raise
            if is_new:
                session.renewal.note_time(time.perf_counter() - start)
        self._sources.note_change()
        if report:
            notes.note(placement_note(outcome.measurements, outcome.owners, session.device))
        return outcome

    @contextmanager
    def _reading_files(self, request: Request) -> Iterator[None]:
        """Refuse a run whose files have changed. If they change during it, drop its session, which may mix both."""
        self._sources.verify()
        try:
            with self._sources.unchanged():
                yield
        except ModelChangedError:
            if session := self._sessions.pop(self._key(request), None):
                session.close()
            raise

    def _device(self, request: Request) -> Device:
        name, target = request.options["device"], request.options["target"]
        key = (parse_device(name), target)
        if key not in self._devices:
            self._devices[key] = choose_device(self._engine, name, target)
        return self._devices[key]

    def _key(self, request: Request) -> tuple[str, str | None, bool]:
        """Two names for one device, such as `auto` and `cpu`, share one session and so the same state."""
        return self._device(request).name, request.options["target"], request.optimize

    def _engine_for(self, request: Request) -> Engine:
        """Values are computed in full precision, so that they compare across cards. Only a profile uses TF32."""
        is_served = has_tf32(self._device(request), request.options["target"]) and request.optimize
        return self._tf32_engine if is_served else self._engine

    def _session(self, request: Request, fresh: bool = False) -> Session:
        engine, key = self._engine_for(request), self._key(request)
        engine.ready()
        device, target = request.options["device"], request.options["target"]
        session = self._sessions.get(key)
        if session is None or fresh or not session.is_alive:
            if session:
                self._sessions.pop(key).close()
            session = self._sessions[key] = Session(self._stored, engine, device, target, request.optimize)
        return session

    def _add(self, session: Session, job: Job, watch: Watch) -> tuple[Session, Rewritten]:
        """Add a job's nodes to the session, or to a new one where that one cannot take them."""
        if session.renewal.is_due:
            session = self._session(job.request, fresh=True)
        elif session.size > _MOST_NODES:
            session = self._restart(session, job)
        session.renewal.note_job(demand_of(job), session.size)
        try:
            return session, session.add(job, watch)
        except RunError:
            if not session.is_alive or not session.added or session.device.type != "GPU":
                raise
        session = self._restart(session, job)  # its variables may sit on a GPU that a new op cannot use
        session.renewal.note_job(demand_of(job), 0)
        return session, session.add(job, watch)

    def _restart(self, old: Session, job: Job) -> Session:
        if old.renewal.has_state:
            notes.note("This run needs a new session, so variables and tables start again from their saved values.")
        return self._session(job.request, fresh=True)


def _timed_out(seconds: float | None) -> str:
    return (
        f"The run timed out after {seconds or 0:g} s. Raise {spelled().name('timeout')}; or, if it waits on a queue "
        "or an iterator, feed that op's output."
    )
