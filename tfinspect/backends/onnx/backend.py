"""onnxruntime as a `Backend`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from tfinspect.backends.base import Backend, Execution, Readout, ShapeOf, Shapes, input_shapes
from tfinspect.backends.findings import EXPORT_AGAIN, Finding, Hit, grouped
from tfinspect.backends.onnx import protos
from tfinspect.backends.onnx.bodies import OnnxBody, node_of
from tfinspect.backends.onnx.stored import OnnxModel
from tfinspect.backends.onnx.worker import Plan, Worker
from tfinspect.backends.request import Job
from tfinspect.base import extras, limits, notes
from tfinspect.base.errors import MissingWeightsError, ReadError, RunError
from tfinspect.base.text import brief, some
from tfinspect.graph.coverage import Coverage
from tfinspect.graph.traits import PRODUCTS
from tfinspect.model import Graph, Operation, Output
from tfinspect.process.client import Child, WorkerError
from tfinspect.process.spawn import launched
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape, elements

_MULTIPLYING = re.compile("MatMul|Gemm|Conv|LSTM|GRU|RNN|Attention|MoE")


class OnnxBackend(Backend):
    runtime = "onnxruntime"
    stored: OnnxModel

    def __init__(self, path: Path, source: Path | None, verbose: bool) -> None:
        self._launch = lambda: launched(Worker.__module__, [str(self.stored.file)], verbose)
        super().__init__(OnnxModel(path, source, lambda: self._facts({})))

    @cached_property
    def child(self) -> Child[Worker]:
        return Child(self.runtime, self._launch, f"Install it with: {extras.install_command('onnx')}")

    def infer(self, root: Graph, given: Mapping[Output, Shape], among: Sequence[Operation] | None = None) -> Shapes:
        sizes = {output.stored_name: shape for output, shape in input_shapes(given, "an ONNX model", "export").items()}
        facts = self._facts(sizes) if sizes else self.stored.subgraphs.facts

        def shapes_of(op: Operation) -> tuple[Shape, ...]:
            assert isinstance(op.graph.body, OnnxBody)
            return tuple(op.graph.body.facts_of(name, facts)[1] for name in node_of(op).writes)

        return Shapes({op: shapes_of(op) for op in root.expanded()})

    def macs(self, op: Operation, shape_of: ShapeOf) -> int | None:
        """Counted per element of the result, or of the input for a transposed convolution."""
        if not op.registered or (op.role not in PRODUCTS and _MULTIPLYING.search(op.type)) or op.type == "Einsum":
            return None
        if op.role not in PRODUCTS or op.num_inputs < 2 or not op.num_outputs:
            return 0
        first, weight = shape_of(op.input(0)), shape_of(op.inputs[:4][-1] if "QLinear" in op.type else op.input(1))
        if op.graph.caller or first is None:  # how often a body runs is not known
            return None
        if op.role == "MatMul":
            each = elements(first[-2:-1] if op.attrs.get("transA") else first[-1:])
        else:
            each = None if weight is None else elements(weight[1:])
        counted = elements(first if op.type == "ConvTranspose" else shape_of(op.output(0)))
        return None if counted is None or each is None else counted * each

    def values(self, job: Job) -> list[Readout[Array]]:
        found = {output: fed.array for output, fed in job.feeds.items()}
        found |= {o: o.op.attrs["value"].numpy() for o in job.demand.targets if o not in found and _is_weight(o.op)}
        computed = [o for o in dict.fromkeys(job.demand.targets) if o not in found]
        if computed:
            with self._running(job):
                arrays, _ = self.child.call(Worker.run, *self._part(job, computed))
            found |= {output: array for output, array in zip(computed, arrays, strict=True) if array is not None}
        return [Readout([found[output]] if output in found else []) for output in job.demand.targets]

    def executions(self, job: Job) -> list[Execution]:
        ops = {node_of(op).number: op for op in self.stored.graph.operations}
        with self._running(job):
            timed = self.child.call(Worker.profile, *self._part(job, job.demand.targets))
        untimed = set(job.demand.ops) - {ops[number] for number, *_ in timed}
        if expanded := [op.name for op in ops.values() if op in untimed and op.num_inputs]:
            notes.note(f"onnxruntime expands {some(expanded)} into other ops, whose time is not counted.")
        return [Execution(ops[number], ops[number].type, "CPU:0", 0, *rest) for number, *rest in timed]  # type: ignore[arg-type]

    def seconds(self, job: Job) -> float:
        with self._running(job):
            return self.child.call(Worker.run, *self._part(job, job.demand.targets))[1]

    def findings(self, coverage: Coverage, allow: Collection[str]) -> Iterable[Finding]:
        remedy = "Register its kernel in the app that runs the model"
        unknown = (Hit(op, f"ONNX does not define {op.type}", remedy) for op in coverage.ops if not op.registered)
        absent = [port.name for port in self.stored.ports(None).outputs if port.output is None]
        message = f"It is an output, but nothing computes it. {EXPORT_AGAIN}."
        lost = (Finding("dangling-input", name, message) for name in absent)
        return [*grouped("unknown-op", unknown), *lost, *self.file_findings()]

    def file_findings(self) -> Iterable[Finding]:
        found: dict[str, Finding] = {}
        for tensor in self.stored.external:
            try:
                protos.external_span(tensor, self.stored.file)
            except (MissingWeightsError, ReadError) as error:
                rule = "unsafe-op" if isinstance(error, ReadError) else "missing-weights"
                found.setdefault(str(error), Finding(rule, tensor.name, str(error)))
        return found.values()

    def runtime_findings(
        self, coverage: Coverage, earlier: Sequence[Finding], ignore: Collection[str]
    ) -> Iterator[Finding]:
        """onnxruntime stops at the first fault, so it is asked only if there is none yet."""
        if not earlier and "invalid-op" not in ignore:
            try:
                with self.child.time_limit(limits.READING_SECONDS, "onnxruntime took too long to load the model."):
                    self.child.call(Worker.load)
            except WorkerError as error:
                yield Finding("invalid-op", None, f"onnxruntime does not load it: {_cause(error)}. {EXPORT_AGAIN}.")

    def op_types(self) -> Collection[str]:
        from onnx import defs

        return {schema.name for schema in defs.get_all_schemas()}

    def _facts(self, given: Mapping[str, Shape]) -> protos.Inferred:
        with self.stored.snapshot.reading(), self.child.time_limit(limits.READING_SECONDS, "Inference took too long."):
            return self.child.call(Worker.facts, given)

    def _part(self, job: Job, outputs: Sequence[Output]) -> tuple[Plan, dict[str, Array]]:
        ops = [op for op in job.demand.ops if not op.graph.caller]
        if unwritten := [op.name for op in ops if not op.exists]:
            raise RunError(f"The model reads {some(unwritten)}, which no op computes. Export it again.")
        weights = frozenset(node_of(op).name for op in ops if _is_weight(op))
        for tensor in self.stored.external:
            if tensor.name in weights:
                protos.external_span(tensor, self.stored.file)
        plan = Plan(
            tuple(sorted(node_of(op).number for op in ops if node_of(op).number >= 0)),
            weights,
            tuple((output.stored_name, str(fed.dtype)) for output, fed in job.feeds.items()),
            tuple((output.stored_name, str(output.dtype or "variant")) for output in dict.fromkeys(outputs)),
        )
        return plan, {output.stored_name: fed.array for output, fed in job.feeds.items()}

    @contextmanager
    def _running(self, job: Job) -> Iterator[None]:
        options, stored = job.request.options, self.stored
        self.choose_device(options["device"], options["target"])
        limit = self.child.time_limit(options["timeout"], self.timed_out(options["timeout"]))
        try:
            with stored.snapshot.reading(), stored.data_snapshot.reading(), limit:
                yield
        except WorkerError as error:
            is_fed = "running" in error.report or "utf-8" in error.report  # as opposed to while it loads the model
            advice = "Check the feeds" if is_fed else "Evaluate a value before that op, or export with another opset"
            raise RunError(f"onnxruntime cannot run the model: {_cause(error)}. {advice}.") from None


def _is_weight(op: Operation) -> bool:
    return op.type == "Const" and node_of(op).number < 0


def _cause(error: WorkerError) -> str:
    return brief(re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ .*?\) ", "", str(error)), 400).rstrip(".")
