"""LiteRT as a `Backend`."""

from __future__ import annotations

import copy
import importlib.util
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tfinspect.backends.base import Backend, Digest, Execution, Readout, ShapeOf, Shapes
from tfinspect.backends.findings import Finding, Hit, grouped
from tfinspect.backends.request import LOCAL, Demand, Device, Job
from tfinspect.backends.tflite import schema
from tfinspect.backends.tflite.bodies import VARIABLE, node_of
from tfinspect.backends.tflite.macs import lite_macs
from tfinspect.backends.tflite.messages import NO_GPU, Part, Placement, Plan, Series
from tfinspect.backends.tflite.plans import plan_for
from tfinspect.backends.tflite.shapes import lite_shapes
from tfinspect.backends.tflite.stored import LiteModel, outermost
from tfinspect.base import limits, notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, some
from tfinspect.graph.control_flow import is_gated
from tfinspect.graph.coverage import Coverage
from tfinspect.graph.needs import Needs
from tfinspect.model import BodyKind, Graph, Operation, Output
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape
from tfinspect.tensors.stats import stats_of

if TYPE_CHECKING:
    from tfinspect.backends.tflite.worker import Worker
    from tfinspect.process.client import Child

_INSTALL = (
    "Install it with: pip install ai-edge-litert. Where that has no wheel, as on an Intel Mac, run the model on Linux "
    "or in a container; the commands that only read it work here."
)
_ABOUT_FEEDS = re.compile(r"(?i)shape|dim|size|elements|broadcast|index|indices|bounds|range|by (0|zero)")


class LiteBackend(Backend):
    runtime = "LiteRT"
    takes_inner_feeds = False
    stored: LiteModel

    def __init__(self, stored: LiteModel, verbose: bool) -> None:
        super().__init__(stored)
        self._verbose, self._has_timed = verbose, False
        self._placement: Placement | None = None  # of the last run on the GPU

    @cached_property
    def child(self) -> Child[Worker]:
        from tfinspect.process.client import Child
        from tfinspect.process.spawn import Process, launched

        def launch() -> Process:
            if importlib.util.find_spec("ai_edge_litert") is None:
                raise RunError(f"Running a TFLite model needs LiteRT, which is not installed. {_INSTALL}")
            return launched(f"{__package__}.worker", verbose=self._verbose)

        return Child(self.runtime, launch, _INSTALL)

    def reset(self) -> None:
        from tfinspect.backends.tflite.worker import Worker

        if "child" in vars(self):
            self.child.call(Worker.reset)

    def choose_device(self, name: str, target: str | None = None) -> Device:
        """`auto` is the CPU, whose kernels are the reference for a TFLite file."""
        if name.lower() in ("gpu", "gpu:0") and not target:
            return Device(f"{LOCAL}GPU:0", "GPU", 0)
        if name.lower() not in ("auto", "cpu", "cpu:0") and not target:
            raise UsageError(f"LiteRT has no device '{brief(name)}'. Use cpu, gpu or auto.")
        return super().choose_device(name, target)

    def write_parts(self, parts: Sequence[Part]) -> list[bytes]:
        from tfinspect.backends.tflite.worker import Worker

        with self.stored.snapshot.reading():
            return self.child.call(Worker.write_parts, str(self.stored.subgraphs.path), parts)

    def on_gpu(
        self, inputs: Sequence[Output], outputs: Sequence[Output], feeds: Mapping[Output, Array] | None
    ) -> tuple[Placement, list[Array]]:
        """Compile the part between some tensors, and with `feeds` run it. Raises WorkerError if it is rejected."""
        from tfinspect.backends.tflite.parts import part_between
        from tfinspect.backends.tflite.worker import Worker

        read = Needs(outputs, inputs).fed
        sides = [{str(value.tensor): value for value in side} for side in (read, outputs)]
        resized = {
            v.tensor or 0: feeds[v].shape for v in read if feeds and feeds[v].shape != node_of(v.op).tensors[0].dims
        }
        given = None if feeds is None else {key: feeds[value] for key, value in sides[0].items()}
        part = part_between(self.stored, *sides)._replace(shapes=resized)
        placement, found = self.child.call(Worker.on_gpu, str(self.stored.subgraphs.path), part, given)
        return placement, [found[str(value.tensor)] for value in outputs if found]

    def keeps_state(self, job: Job) -> bool:
        return super().keeps_state(job) or any(op.type == VARIABLE for op in job.demand.ops)

    def infer(self, root: Graph, given: Mapping[Output, Shape], among: Sequence[Operation] | None = None) -> Shapes:
        return Shapes(lite_shapes(self.stored, lambda: self.child, root, given))

    def known_shape(self, output: Output) -> Shape:
        return self.stored.stored_shape(output)

    def _shapes_of(self, op: Operation) -> tuple[Shape, ...]:
        return tuple(map(self.known_shape, op.outputs))  # the file has them all

    def macs(self, op: Operation, shape_of: ShapeOf) -> int | None:
        return lite_macs(op, shape_of)

    def values(self, job: Job) -> list[Readout[Array]]:
        return self._read(job, "values")

    def summaries(self, job: Job) -> list[Readout[Digest]]:
        return [
            Readout([Digest(*pair) for pair in each.kept], each.gated, each.last and Digest(*each.last))
            for each in self._read(job, "digests")
        ]

    def executions(self, job: Job) -> list[Execution]:
        if self.stored.has_resources:
            raise UsageError(
                "Cannot profile a TFLite model that has resource variables or tables: ops are timed one by one, "
                "and these do not run alone. LiteRT's benchmark_model tool can time it."
            )
        if not self._has_timed:
            notes.note("Each op is timed alone, on LiteRT's builtin kernels. A delegate such as XNNPACK is faster.")
        self._has_timed = True
        ops = {(node_of(op).subgraph, node_of(op).number): op for op in self.stored.graph.operations}
        found, start = [], 0.0
        for plan in self._plans(job, job.demand.targets):
            with self._running(job) as worker:
                times = self.child.call(worker.time, plan)
            for step, (microseconds, size) in zip(plan.cut.steps, times, strict=True):
                op = ops[plan.watch.subgraph, step.number]
                found.append(Execution(op, op.type, "CPU:0", 0, round(start), microseconds, size))
                start += microseconds
        return found

    def seconds(self, job: Job) -> float:
        plans = self._plans(job, job.demand.targets)
        with self._running(job) as worker:
            return sum(self.child.call(worker.time_whole, plan) for plan in plans)

    def _plan(
        self, targets: Sequence[Output], fed: Collection[Output], allow: Collection[str], detached: bool
    ) -> Demand:
        for output in (output for output in fed if output.op.type != "Placeholder"):
            raise UsageError(
                f"Cannot feed {output.name}: a TFLite model takes feeds only at its inputs, which "
                f"{spelled().command('io')} lists. Feed an inner value in the model that it was converted from."
            )
        return super()._plan(targets, fed, allow, detached)

    def why_hidden(self, graph: Graph) -> str | None:
        """Values inside a loop or a branch come from running it again, so it must be deterministic and stateless."""
        for body in graph.lineage():
            if body.kind == BodyKind.OTHER:
                return super().why_hidden(body)
            if holder := body.caller:
                inner = (op for each in holder.bodies for op in each.expanded())
                takes_handle = any(value.dtype and value.dtype.is_handle for value in holder.inputs)
                if any(map(self.stored.is_stateful, inner)) or takes_handle:
                    return f"it is inside {holder.name}, which has state or random ops, and so cannot be run again"
        return None

    def findings(self, coverage: Coverage, allow: Collection[str]) -> Iterable[Finding]:
        return grouped("unknown-op", (Hit(op, *_why_unknown(op.type)) for op in coverage.ops if not op.registered))

    def runtime_findings(
        self, coverage: Coverage, earlier: Sequence[Finding], ignore: Collection[str]
    ) -> Iterator[Finding]:
        """LiteRT loads the file as an app would. It cannot prepare one with ops that it lacks, which are reported."""
        from tfinspect.backends.tflite.worker import Worker
        from tfinspect.process.client import WorkerError

        if {"invalid-op", "too-new"} <= set(ignore):
            return
        if importlib.util.find_spec("ai_edge_litert") is None:
            notes.note("LiteRT is not installed, so nothing checks whether it loads the file.")
            return
        entries = self.stored.subgraphs.entries if all(op.registered for op in coverage.ops) else []
        try:
            with (
                self.stored.snapshot.reading(),
                self.child.time_limit(limits.READING_SECONDS, "Loading took too long."),
            ):
                self.child.call(Worker.load, str(self.stored.subgraphs.path), entries)
        except RunError as error:
            cause = brief(re.sub(r"\S+\.(cc|h):\d+ | ?An older version.*", "", str(error)), 400).rstrip(".")
            if isinstance(error, WorkerError) and "builtin opcode" in cause:
                yield Finding(
                    "too-new",
                    None,
                    f"LiteRT has no kernel for it: {cause}. Upgrade LiteRT, or convert it with an older release.",
                )
            elif entries:
                yield Finding("invalid-op", None, f"LiteRT does not load it: {cause}. Convert the model again.")

    def op_types(self) -> Collection[str]:
        return schema.builtins()

    def _read(self, job: Job, keep: str) -> list[Readout[Any]]:
        """`keep` decides the type of the readings. A top-level constant comes straight from the file."""
        targets, options = job.demand.targets, job.request.options
        if options["real"] and (odd := [o.name for o in targets if o.op.layout.tensors[o.index].has_other_scheme]):
            raise UsageError(
                f"{some(odd, 3)} is quantized by blocks or in a custom way, which {spelled().name('real')} cannot "
                "undo. Leave that out to get the stored values."
            )
        if proxies := {o: _beside_cast(o, job) for o in targets if o.dtype == "bfloat16" and not _is_in_file(o)}:
            return self._read_through(job, keep, proxies)
        computed = [o for o in dict.fromkeys(targets) if not _is_in_file(o) and not (o.dtype and o.dtype.is_handle)]
        found: dict[Output, Series] = {}
        if self.choose_device(options["device"], options["target"]).type == "GPU":
            found, computed = self._read_on_gpu(job, computed, keep), []
        for plan in self._plans(job, computed) if computed else ():
            with self._running(job) as worker:
                series = self.child.call(worker.run, plan, keep, options["max_iterations"])
            found |= {computed[place]: each for place, each in series.items()}

        def readout(output: Output) -> Readout[Any]:
            if _is_in_file(output):
                array = output.op.attrs["value"].numpy()
                return Readout([array if keep == "values" else (array.shape, stats_of(array))])
            kept, last = found.get(output, ([], []))
            return Readout(kept, is_gated(output), *last)

        return list(map(readout, targets))

    def _read_on_gpu(self, job: Job, targets: Sequence[Output], keep: str) -> dict[Output, Series]:
        from tfinspect.process.client import WorkerError

        _refuse_ops(job.demand.ops)
        on_cpu = f"Use {spelled().option('device', 'cpu')}."
        if self.keeps_state(job) or self.stored.has_state or any(map(is_gated, targets)):
            raise RunError(
                f"LiteRT's GPU accelerator keeps no state, and shows no value inside a loop or a branch. {on_cpu}"
            )
        arrays = {output: fed.array for output, fed in job.feeds.items()}
        subgraphs = {node_of(output.op).subgraph for output in targets if output not in arrays}
        for number in subgraphs:
            wanted = [each for each in targets if node_of(each.op).subgraph == number and each not in job.feeds]
            with self._running(job):
                try:
                    placement, results = self.on_gpu(list(job.feeds), wanted, arrays)
                except WorkerError as error:
                    cause = (
                        f"LiteRT's GPU accelerator rejects the model: {brief(str(error), 400).rstrip('.')}. {on_cpu}"
                    )
                    raise RunError(NO_GPU if str(error) == NO_GPU else cause) from None
            arrays |= zip(wanted, results, strict=True)
            if placement != self._placement:
                left = "No op" if placement.is_whole else some(placement.on_cpu, 12) or "Some ops"
                notes.note(f"It runs on {placement.adapter}. {left} stayed on the CPU.")
            self._placement = placement
        return {
            o: Series([arrays[o] if keep == "values" else (arrays[o].shape, stats_of(arrays[o]))], []) for o in targets
        }

    def _read_through(self, job: Job, keep: str, proxies: Mapping[Output, Output]) -> list[Readout[Any]]:
        """LiteRT's Python API cannot return bfloat16, so such a value is read on the other side of a cast."""
        demand = copy.copy(job.demand)
        demand.targets = [proxies.get(output, output) for output in job.demand.targets]

        def reading(output: Output, array: Array) -> object:
            array = array.astype(output.dtype.numpy) if output in proxies and output.dtype else array
            return array if keep == "values" else (array.shape, stats_of(array))

        return [
            Readout(
                [reading(output, a) for a in each.kept],
                each.gated,
                None if each.last is None else reading(output, each.last),
            )
            for output, each in zip(job.demand.targets, self._read(job._replace(demand=demand), "values"), strict=True)
        ]

    def _plans(self, job: Job, outputs: Sequence[Output]) -> list[Plan]:
        """One for each signature's subgraph that the outputs are in."""
        if self.choose_device(job.request.options["device"], job.request.options["target"]).type == "GPU":
            raise UsageError(f"LiteRT times no op on a GPU. Use {spelled().option('device', 'cpu')}.")
        _refuse_ops(job.demand.ops)
        places = {output: place for place, output in enumerate(outputs)}
        feeds = {output: fed.array for output, fed in job.feeds.items()}
        subgraphs = sorted({node_of(outermost(output.op)).subgraph for output in outputs})
        return [plan_for(self.stored, subgraph, job.demand.ops, places, feeds) for subgraph in subgraphs]

    @contextmanager
    def _running(self, job: Job) -> Iterator[type[Worker]]:
        from tfinspect.backends.tflite.worker import Worker
        from tfinspect.process.client import WorkerError

        seconds = job.request.options["timeout"]
        try:
            with self.stored.snapshot.reading(), self.child.time_limit(seconds, self.timed_out(seconds)):
                yield Worker
        except WorkerError as error:
            advice = "The file needs another runtime, or another conversion"
            if _ABOUT_FEEDS.search(str(error)):
                advice = f"Check the feeds against what {spelled().command('io')} shows"
            raise RunError(f"LiteRT cannot run the model: {brief(str(error), 600).rstrip('.')}. {advice}.") from None


def _beside_cast(output: Output, job: Job) -> Output:
    after = [use.op.output(0) for use in output.consumers if use.op.type == "CAST" and use.op in job.demand.ops]
    before = output.op.inputs if output.op.type == "CAST" else ()
    if found := next((each for each in (*after, *before) if each.dtype == "float32"), None):
        return found
    raise RunError(f"LiteRT cannot return {output.name}, which is bfloat16. Ask for a value after its cast to float32.")


def _is_in_file(output: Output) -> bool:
    """A constant in a loop or a branch has a value for each iteration, which only a run can count."""
    return output.op.type == "Const" and not is_gated(output)


def _refuse_ops(ops: Collection[Operation]) -> None:
    if unwritten := [op.name for op in ops if not op.exists]:
        raise RunError(f"The model reads {some(unwritten)}, which no op computes. Convert it again.")
    if types := sorted({op.type for op in ops if not op.registered}):
        raise RunError(
            f"LiteRT has no kernel for {', '.join(types)}, which this run needs. Evaluate a tensor before them, or "
            "convert the model with builtin ops only: Flex and custom ops run only in an app that links them."
        )


def _why_unknown(type: str) -> tuple[str, str]:
    if type.startswith("Flex"):
        return f"{type} is a TensorFlow op", "Link the Flex delegate into the app, or convert with builtin ops only"
    if type.startswith("BUILTIN_"):
        return f"{type} is newer than the schema that tfinspect has", "Upgrade tfinspect and LiteRT"
    return f"{type} is a custom op, which LiteRT lacks", "Register its kernel in the app that runs the model"
