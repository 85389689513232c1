"""Runs jobs in TensorFlow, and keeps the sessions that make a repeated job cheap."""

from __future__ import annotations

from tfinspect import notes
from tfinspect.engine.client import Engine
from tfinspect.errors import RunError
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.notes import spelled
from tfinspect.rewrite.build import Rewritten
from tfinspect.rewrite.probes import Watch, read_summary
from tfinspect.run import refusals
from tfinspect.run.backend import Execution, Readout, Summary
from tfinspect.run.request import Job, Request
from tfinspect.run.tensorflow.owners import executions_of, placement_note
from tfinspect.run.tensorflow.placement import parse_device
from tfinspect.run.tensorflow.session import Outcome, Session
from tfinspect.tensors.arrays import Array

_MOST_NODES = 60_000  # TensorFlow places a session's whole graph at each extension, so a large one is begun anew


class TensorFlowBackend:
    def __init__(self, stored: StoredModel, engine: Engine) -> None:
        self._stored, self._engine = stored, engine
        self._sessions: dict[tuple[object, str | None, bool], Session] = {}

    def values(self, job: Job) -> list[Readout[Array]]:
        return self._run(job).readouts

    def summaries(self, job: Job) -> list[Readout[Summary]]:
        return [
            Readout(
                [Summary(*read_summary(each)) for each in readout.kept],
                readout.gated,
                None if readout.last is None else Summary(*read_summary(readout.last)),
            )
            for readout in self._run(job, summary=True).readouts
        ]

    def executions(self, job: Job) -> list[Execution]:
        outcome = self._run(job, timing=True)
        return executions_of(outcome.measurements, outcome.owners)

    def close(self) -> None:
        """Free what remote servers hold for us. Local sessions end with the engine."""
        for (_, target, _), session in self._sessions.items():
            if target:
                session.close()
        self._sessions.clear()

    def _run(self, job: Job, summary: bool = False, timing: bool = False) -> Outcome:
        request, options = job.request, job.request.options
        watch = Watch(summary, options["max_iterations"])
        key = (job.demand, watch, request.seeded, *((output, fed.dtype) for output, fed in job.feeds.items()))
        if not any(key in session.added for session in self._sessions.values()):
            refusals.refuse(job.demand)
        with self._engine.time_limit(options["timeout"], _timed_out(options["timeout"])), notes.progress("Running"):
            session = self._session(request)
            is_new = key not in session.added or request.seeded
            if is_new:
                session, rewritten = self._add(session, job, watch)
                session.added[key] = rewritten
            rewritten = session.added[key]
            is_usual = options["device"] == "auto" and not options["target"] and session.device.name.endswith("CPU:0")
            report = is_new and not job.demand.detached and not is_usual
            try:
                outcome = session.run(rewritten, job.feeds, watch, report, timing)
            except RunError:
                if any(probe.tap for probe in rewritten.probes):
                    del session.added[key]  # its taps hold the values of the failed run
                raise
        if report:
            notes.note(placement_note(outcome.measurements, outcome.owners, session.device))
        return outcome

    def _session(self, request: Request, fresh: bool = False) -> Session:
        self._engine.ready()
        device, target = request.options["device"], request.options["target"]
        key = (parse_device(device), target, request.optimize)
        session = self._sessions.get(key)
        if session is None or fresh or not session.is_alive:
            if session:
                self._sessions.pop(key).close()
            session = self._sessions[key] = Session(self._stored, self._engine, device, target, request.optimize)
        return session

    def _add(self, session: Session, job: Job, watch: Watch) -> tuple[Session, Rewritten]:
        """Add a job's nodes to the session, or to a new one where that one cannot take them."""
        if session.size > _MOST_NODES:
            session = self._session(job.request, fresh=True)
        try:
            return session, session.add(job, watch)
        except RunError:
            if not session.is_alive or not session.added or session.device.type != "GPU":
                raise
        session = self._session(job.request, fresh=True)  # its variables may sit on a GPU that a new op cannot use
        return session, session.add(job, watch)


def _timed_out(seconds: float | None) -> str:
    return (
        f"The run timed out after {seconds or 0:g} s. Raise {spelled().name('timeout')}; or, if it waits on a queue "
        "or an iterator, feed that op's output."
    )
