"""TensorFlow as a `Backend`. What needs numpy or the engine is imported on first use, so that a listing is quick."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING

from tfinspect.backends.base import Backend, Digest, Execution, OpBuilder, Readout, ShapeOf, Shapes
from tfinspect.backends.options import LoadOptions, RunOptions
from tfinspect.backends.request import Demand, Device, Job, Request
from tfinspect.backends.tensorflow.loading import read_models
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.variables.saver import saved_as
from tfinspect.backends.tensorflow.variables.state import State
from tfinspect.base.arguments import completed
from tfinspect.base.errors import MissingWeightsError
from tfinspect.formats.locate import Location
from tfinspect.graph.calls import origin
from tfinspect.graph.ports import Composite
from tfinspect.graph.resources import resource_key
from tfinspect.graph.weights import Weight, bytes_of
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape

if TYPE_CHECKING:
    from tfinspect.backends.findings import Finding
    from tfinspect.backends.tensorflow.engine.client import Engine
    from tfinspect.backends.tensorflow.rules.subject import Subject
    from tfinspect.backends.tensorflow.sessions.runner import Runner
    from tfinspect.graph.coverage import Coverage


def open_models(location: Location, options: LoadOptions) -> list[TensorFlowBackend]:
    """A backend for each MetaGraph. They share one engine."""

    @cache
    def engine() -> Engine:
        from tfinspect.backends.tensorflow.engine.client import Engine

        return Engine(options.op_libraries, options.verbose)

    models = read_models(location, options, engine().op_lists() if options.op_libraries else [])
    backends = [TensorFlowBackend(stored, engine) for stored in models]
    if options.op_libraries:
        backends[0].start()  # the engine is running already; this makes the backend close it
    return backends


class TensorFlowBackend(Backend):
    runtime = "TensorFlow"
    runs_expressions = True
    stored: TensorFlowModel

    def __init__(self, stored: TensorFlowModel, engine: Callable[[], Engine]) -> None:
        super().__init__(stored)
        self.state, self._engine = State(stored), engine
        self._scopes: Callable[[str], str] | None = None  # names the steps of expressions

    @cached_property
    def child(self) -> Engine:
        return self._engine()

    def reset(self) -> None:
        if "_runner" in vars(self):
            self._runner.reset()

    def close(self) -> None:
        if "_runner" in vars(self):
            self._runner.close()
        super().close()

    def infer(self, root: Graph, given: Mapping[Output, Shape], among: Sequence[Operation] | None = None) -> Shapes:
        from tfinspect.backends.tensorflow.inference.shapes import infer

        return infer(self.stored, self.child, root, given, among)

    def macs(self, op: Operation, shape_of: ShapeOf) -> int | None:
        from tfinspect.backends.tensorflow.macs import macs_of

        return macs_of(op, shape_of)

    def values(self, job: Job) -> list[Readout[Array]]:
        with self.diagnosing():
            return self._runner.values(job)

    def summaries(self, job: Job) -> list[Readout[Digest]]:
        with self.diagnosing():
            return self._runner.summaries(job)

    def executions(self, job: Job) -> list[Execution]:
        with self.diagnosing():
            return self._runner.executions(job)

    def seconds(self, job: Job) -> float:
        with self.diagnosing():
            return self._runner.seconds(job)

    @contextmanager
    def diagnosing(self) -> Iterator[None]:
        """If a run fails in this block, add the findings of `check` that explain the failure."""
        from tfinspect.backends.tensorflow.sessions.failures import FailedRunError

        try:
            yield
        except FailedRunError as error:
            from tfinspect.backends.tensorflow.rules.diagnosis import diagnosed

            raise diagnosed(self._subject, error) from None

    def _plan(
        self, targets: Sequence[Output], fed: Collection[Output], allow: Collection[str], detached: bool
    ) -> Demand:
        from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
        from tfinspect.backends.tensorflow.sessions import refusals

        for output in [] if detached else fed:
            refusals.refuse_feed_in_module(output)
        for output in [] if detached else [*targets, *fed]:
            refusals.refuse_unreachable(output)
        return TensorFlowDemand(self.stored, self.state, targets, fed, allow, detached)

    def why_hidden(self, graph: Graph) -> str | None:
        return None  # for modules and tf.data, `_plan` raises its own errors and a trace has its own notes

    def choose_device(self, name: str, target: str | None = None) -> Device:
        from tfinspect.backends.tensorflow.sessions.placement import choose_device

        return choose_device(self.child, name, target)

    def composites(self, inputs: Iterable[Output]) -> list[Composite]:
        from tfinspect.backends.tensorflow.composites import composites_of

        return composites_of(self.stored, inputs)

    def op_builder(self, step: str) -> OpBuilder:
        from tfinspect.backends.tensorflow.additions import Builder, scope_namer

        self._scopes = self._scopes or scope_namer(self.stored)
        return Builder(self, self.stored, self._scopes(step))

    def located(self, weight: Weight) -> Weight:
        """A variable also takes the shape and the size that the checkpoint's index has for it."""
        saved = self.state.saved(weight.op) if weight.kind == "variable" else None
        entry = checkpoint.entries.get(saved.key) if saved and (checkpoint := self.stored.existing_checkpoint) else None
        if entry is None or saved is None or saved.part:
            return weight._replace(saved=saved)
        return weight._replace(saved=saved, shape=entry.shape, bytes=entry.size or bytes_of(weight.dtype, entry.shape))

    def value_of(self, weight: Weight) -> Array:
        """Only a variable that an initialiser fills needs a run."""
        if weight.kind == "constant":
            return super().value_of(weight)
        if weight.saved and self.stored.checkpoint:
            self._refuse_without_value(weight)
            return self.stored.checkpoint.read(*weight.saved)
        demand = self.demand([weight.op.output(0)], (), ())
        request = Request(demand.targets, {}, completed(RunOptions, {"device": "cpu"}))
        return self.values(Job(request, demand, {}))[0].kept[0]

    def pieces_of(self, weight: Weight) -> Iterator[Array]:
        if weight.saved and self.stored.checkpoint:
            self._refuse_without_value(weight)
            yield from self.stored.checkpoint.stream(*weight.saved)
        else:
            yield from super().pieces_of(weight) if weight.kind == "constant" else [self.value_of(weight)]

    def checksum(self, weight: Weight) -> int | None:
        """A variable's checksum is in the checkpoint's index, so its value is not read."""
        if weight.kind == "constant":
            return super().checksum(weight)
        checkpoint, saved = self.stored.existing_checkpoint, self.state.saved(weight.op)
        with suppress(MissingWeightsError):  # comparing the values reports it
            if saved and checkpoint and (entry := checkpoint.entries.get(saved.key)):
                return entry.checksum or None
        return None

    def initialisers(self, resource: Operation) -> list[Operation]:
        return self.state.initialisers(resource)

    def saved_contents(self, resource: Operation) -> list[Array]:
        checkpoint, sinks = self.stored.existing_checkpoint, self.state.restorers.get(resource_key(resource), [])
        if not checkpoint:
            return []
        values = [value for sink in sinks for value in sink.inputs[1:] if value.dtype != "variant"]
        return [checkpoint.read(*saved) for value in values if (saved := saved_as(origin(value)))]

    def findings(self, coverage: Coverage, allow: Collection[str]) -> Iterable[Finding]:
        from tfinspect.backends.tensorflow.rules import every_rule

        return every_rule.static_findings(self._subject, coverage, allow)

    def runtime_findings(
        self, coverage: Coverage, earlier: Sequence[Finding], ignore: Collection[str]
    ) -> Iterable[Finding]:
        from tfinspect.backends.tensorflow.rules import every_rule

        return every_rule.runtime_findings(self._subject, coverage, earlier, ignore)

    def file_findings(self) -> Iterable[Finding]:
        from tfinspect.backends.tensorflow.rules.loading import file_findings

        return file_findings(self._subject)

    def op_types(self) -> Collection[str]:
        return self.stored.registry.runnable

    def _refuse_without_value(self, weight: Weight) -> None:
        from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
        from tfinspect.backends.tensorflow.sessions.refusals import refuse_without_weights

        refuse_without_weights(TensorFlowDemand(self.stored, self.state, [weight.op.output(0)], (), ()))

    @cached_property
    def _runner(self) -> Runner:
        self.start()  # TensorFlow loads while the imports below do
        from tfinspect.backends.tensorflow.sessions.runner import Runner

        return Runner(self.stored, self.child)

    @property
    def _subject(self) -> Subject:
        from tfinspect.backends.tensorflow.rules.subject import Subject

        return Subject(self.stored, self.state, lambda: self.child, self.shapes)
