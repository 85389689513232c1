"""Running jobs on a TFLite model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfinspect import notes
from tfinspect.engine.litert.client import LiteEngine, LiteRtError
from tfinspect.engine.litert.messages import Plan, Run, Series, Time, TimeWhole
from tfinspect.errors import RunError, UsageError
from tfinspect.formats.tflite.bodies import node_of
from tfinspect.formats.tflite.stored import LiteModel, outermost
from tfinspect.graph.control_flow import is_gated
from tfinspect.inference.lite_plans import plan_for
from tfinspect.model import Output
from tfinspect.notes import spelled
from tfinspect.run.backend import Digest, Execution, Readout
from tfinspect.run.litert import refusals
from tfinspect.run.real_numbers import in_effect
from tfinspect.run.request import Job
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import stats_of
from tfinspect.text import brief, printable


class LiteBackend:
    """See `Backend`."""

    def __init__(self, stored: LiteModel, engine: LiteEngine) -> None:
        self._stored, self._engine = stored, engine
        self._has_timed = False

    def values(self, job: Job) -> list[Readout[Array]]:
        return self._read(job, "values")

    def summaries(self, job: Job) -> list[Readout[Digest]]:
        return [
            Readout([Digest(*pair) for pair in each.kept], each.gated, each.last and Digest(*each.last))
            for each in self._read(job, "digests")
        ]

    def executions(self, job: Job) -> list[Execution]:
        if self._stored.is_stateful:
            raise UsageError(
                "Cannot profile a TFLite model that has resource variables or tables: ops are timed one by one, "
                "and these do not run alone. LiteRT's benchmark_model tool can time it."
            )
        if not self._has_timed:
            notes.note("Each op is timed alone, on LiteRT's builtin kernels. A delegate such as XNNPACK is faster.")
        self._has_timed = True
        ops = {(node_of(op).subgraph, node_of(op).number): op for op in self._stored.graph.operations}
        found, start = [], 0.0
        for plan in self._plans(job, {target: place for place, target in enumerate(job.demand.targets)}):
            with self._running(job):
                times = self._engine.send(Time(plan))
            for step, (microseconds, size) in zip(plan.cut.steps, times, strict=True):
                op = ops[plan.watch.subgraph, step.number]
                found.append(Execution(op, op.type, "CPU:0", 0, round(start), microseconds, size))
                start += microseconds
        return found

    def seconds(self, job: Job) -> float:
        with self._running(job):
            plans = self._plans(job, {target: place for place, target in enumerate(job.demand.targets)})
            return sum(self._engine.send(TimeWhole(plan)) for plan in plans)

    def close(self) -> None:
        self._engine.stop()

    def _read(self, job: Job, keep: str) -> list[Readout[Any]]:
        """`keep` decides the type of the readings. A top-level constant comes straight from the file."""
        targets, options = job.demand.targets, job.request.options
        refusals.refuse_options(options)
        refusals.refuse_ops(job.demand.ops)
        if options["real"]:
            refusals.refuse_other_schemes(targets)
        computed = [each for each in targets if not _is_in_file(each) and not (each.dtype and each.dtype.is_handle)]
        places = {output: place for place, output in enumerate(dict.fromkeys(computed))}
        real = {place: in_effect(output, options) for output, place in places.items()}
        found: dict[int, Series] = {}
        for plan in self._plans(job, places):
            with self._running(job):
                found |= self._engine.send(Run(plan, keep, options["max_iterations"], real))

        def readout(output: Output) -> Readout[Any]:
            if _is_in_file(output):
                array = output.op.attrs["value"].numpy()
                array = quantization.to_real(array) if (quantization := in_effect(output, options)) else array
                return Readout([array if keep == "values" else (array.shape, stats_of(array))])
            kept, last = found.get(places.get(output, -1), ([], []))
            return Readout(kept, is_gated(output), *last)

        return list(map(readout, targets))

    def _plans(self, job: Job, places: dict[Output, int]) -> Iterator[Plan]:
        """One for each signature's subgraph that the outputs are in."""
        refusals.refuse_options(job.request.options)
        refusals.refuse_ops(job.demand.ops)
        feeds = {output: fed.array for output, fed in job.feeds.items()}
        for subgraph in sorted({node_of(outermost(output.op)).subgraph for output in places}):
            yield plan_for(self._stored, subgraph, job.demand.ops, places, feeds)

    @contextmanager
    def _running(self, job: Job) -> Iterator[None]:
        seconds = job.request.options["timeout"]
        late = (
            f"The run took more than {seconds or 0:g} s, and was stopped. {spelled().name('timeout')} sets the limit."
        )
        try:
            with self._stored.file.snapshot.reading(), self._engine.time_limit(seconds, late):
                yield
        except LiteRtError as error:
            report = printable(brief(" ".join(str(error).split()), 600)).rstrip(".")
            raise RunError(
                f"LiteRT cannot run the model: {report}. Check the feeds against what {spelled().command('io')} "
                "shows; if they fit, the file needs another runtime, or another conversion."
            ) from None


def _is_in_file(output: Output) -> bool:
    """A constant in a loop or a branch has a value for each turn, which only a run can count."""
    return output.op.type == "Const" and not is_gated(output)
