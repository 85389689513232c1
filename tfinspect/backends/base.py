"""The interface of a backend. The defaults suit a runtime that runs on the CPU and keeps its weights in constants."""

from __future__ import annotations

import itertools
import threading
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from tfinspect.backends.request import LOCAL, Demand, Device, Job
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief
from tfinspect.base.viewable import current_view
from tfinspect.graph.effects import is_update
from tfinspect.graph.ports import Composite
from tfinspect.graph.stored import StoredModel
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.graph.weights import Weight
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, compatible, merged, shape_text
from tfinspect.tensors.stats import Stats, stats_of

if TYPE_CHECKING:
    from tfinspect.backends.findings import Finding
    from tfinspect.graph.coverage import Coverage
    from tfinspect.process.client import Child

_MOST_DEMANDS = 32
ShapeOf = Callable[[Output], Shape]
Reading_co = TypeVar("Reading_co", covariant=True)


@dataclass(frozen=True)
class Readout(Generic[Reading_co]):
    """One output's values in a run, in order. There is one, unless the output is inside a loop or a branch."""

    kept: Sequence[Reading_co]
    gated: bool = False
    last: Reading_co | None = None  # set when more came than were kept

    @property
    def readings(self) -> list[Reading_co]:
        return [*self.kept] if self.last is None else [*self.kept, self.last]


class Digest(NamedTuple):
    """A value's shape and statistics, which is all that a trace keeps."""

    shape: tuple[int, ...]
    stats: Stats


def digested(readout: Readout[Array]) -> Readout[Digest]:
    every = [Digest(array.shape, stats_of(array)) for array in readout.readings]
    return Readout(every[: len(readout.kept)], readout.gated, None if readout.last is None else every[-1])


class Execution(NamedTuple):
    """One time that an op ran."""

    op: Operation
    kernel: str  # the op's type, or the name of a fusion that ran in its place
    device: str
    thread: int
    start: int  # in microseconds
    microseconds: float
    bytes: int  # of its outputs


class Shapes(NamedTuple):
    """What inference found under one root graph."""

    by_op: Mapping[Operation, tuple[Shape, ...]]
    failures: Mapping[Operation, str] = {}  # the ops that the runtime rejects, and why
    stale: Mapping[Output, str] = {}  # the stored shapes that inference contradicts, and how

    def of(self, output: Output) -> Shape:
        shapes = self.by_op.get(output.op, ())
        return shapes[output.index] if output.index < len(shapes) else None


def input_shapes(given: Mapping[Output, Shape], model: str, make: str) -> dict[Output, Shape]:
    """The given shapes merged with the stored ones, for a format in which only inputs take a shape.

    For the errors, `model` is the format with its article, and `make` the verb for producing such a file.
    """
    for output, shape in given.items():
        if output.op.type != "Placeholder":
            raise UsageError(f"In {model} only an input takes a shape, and {output.name} is not an input.")
        if not compatible(shape, output.shape):
            raise UsageError(
                f"{shape_text(shape)} does not fit {output.name}, which is {shape_text(output.shape)}. "
                f"Change the sizes that differ, or {make} the model with those unknown."
            )
    return {output: merged(shape, output.shape) for output, shape in given.items()}


class OpBuilder(Protocol):
    """Adds the ops of one step of an expression. Types are TensorFlow's, and an edge is an output's name."""

    scope: str

    def read(self, output: Output) -> str: ...
    def constant(self, value: Array, dtype: DType) -> str: ...
    def op(self, type: str, inputs: list[str], /, **attrs: object) -> str: ...
    def finish(self) -> Output:
        """The output of the last op. This and `op` raise UsageError if the runtime rejects the step."""


class Backend(ABC):
    """One stored model in its runtime. A subclass writes the abstract methods, and overrides what else differs."""

    runtime: str  # its name, for messages
    takes_inner_feeds = True  # whether any value can be fed, and not only an input
    runs_expressions = False  # whether it runs the ops of its `op_builder` itself. If not, NumPy computes them

    def __init__(self, stored: StoredModel) -> None:
        self.stored, stored.infer = stored, self._shapes_of
        self.added_ops: dict[str, Operation] = {}  # by expressions
        self._inferred: dict[Graph, Shapes] = {}
        self._demands: dict[Hashable, Demand] = {}
        self._lock = threading.RLock()  # the REPL infers in the background

    # The process

    @cached_property
    @abstractmethod
    def child(self) -> Child[Any]:
        """The runtime's process. Making the handle starts nothing."""

    def start(self) -> None:
        """Begin loading the runtime, as a run is about to be asked for."""
        with suppress(RunError):  # the run reports it, if it turns out to need the runtime
            self.child.start()

    def interrupt(self) -> None:
        if "child" in vars(self):
            self.child.interrupt()

    def reset(self) -> None:
        """Return to the saved state. The default suits a runtime that keeps none."""
        return

    def close(self) -> None:
        """End the process. A later run starts another, from the saved state."""
        if "child" in vars(self):
            self.child.close()

    # Shapes and costs

    @abstractmethod
    def infer(self, root: Graph, given: Mapping[Output, Shape], among: Sequence[Operation] | None = None) -> Shapes:
        """The shapes under `root`, with those `given` replaced. Only the ops `among` are needed, if that is set."""

    @abstractmethod
    def macs(self, op: Operation, shape_of: ShapeOf) -> int | None:
        """An op's multiply-accumulates in one run. None if a shape or a number of iterations is unknown."""

    def shapes(self, root: Graph | None = None, given: Mapping[Output, Shape] | None = None) -> Shapes:
        """As `infer`, but once for each graph."""
        root = root or self.stored.graph
        if given:
            return self.infer(root, given)
        with self._lock:
            if root not in self._inferred:
                self._inferred[root] = self.infer(root, {})
            return self._inferred[root]

    def known_shape(self, output: Output) -> Shape:
        """The inferred shape if there is one yet, or else the stored one."""
        shapes = self._inferred.get(output.op.graph.root)
        return shapes.of(output) if shapes else self.stored.stored_shape(output)

    def _shapes_of(self, op: Operation) -> tuple[Shape, ...]:
        """A placeholder states its own shape, and a notebook's view must not wait, so neither starts the runtime."""
        if inferred := self._inferred.get(op.graph.root):
            return inferred.by_op.get(op, ())
        if op.type in PLACEHOLDERS or current_view.get():
            if op.type not in PLACEHOLDERS and (view := current_view.get()):
                view.used_stored_shapes = True
            return tuple(map(self.stored.stored_shape, op.outputs))
        return self.shapes(op.graph.root).by_op.get(op, ())

    # Runs. State, such as a variable's value, lasts from one job to the next.

    @abstractmethod
    def values(self, job: Job) -> list[Readout[Array]]:
        """One readout for each of the job's targets, as the model stores it."""

    @abstractmethod
    def executions(self, job: Job) -> list[Execution]:
        """Run once, timing each op."""

    def keeps_state(self, job: Job) -> bool:
        """Whether a run of the job changes what the next one starts from."""
        return any(map(is_update, job.demand.main.ops))

    def summaries(self, job: Job) -> list[Readout[Digest]]:
        """As `values`, but only shapes and statistics. An override should avoid holding the values."""
        return list(map(digested, self.values(job)))

    def seconds(self, job: Job) -> float:
        """Run once, and give the runtime's time. An override should leave out passing values to it and back."""
        start = time.perf_counter()
        self.values(job)
        return time.perf_counter() - start

    def demand(
        self, targets: Sequence[Output], fed: Collection[Output], allow: Collection[str], detached: bool = False
    ) -> Demand:
        """What a run needs. The same arguments give the same object, by which a backend recognises a repeated job."""
        key = (tuple(targets), frozenset(fed), frozenset(allow), detached)
        if key not in self._demands:
            if len(self._demands) >= _MOST_DEMANDS:
                del self._demands[next(iter(self._demands))]
            self._demands[key] = self._plan(*key)
        return self._demands[key]

    def _plan(
        self, targets: Sequence[Output], fed: Collection[Output], allow: Collection[str], detached: bool
    ) -> Demand:
        """Raises for an output that the runtime cannot fetch or feed."""
        if added := [output.name for output in (*targets, *fed) if output.op.name in self.added_ops]:
            raise UsageError(
                f"{self.runtime} does not run {added[0]}, which is an expression. Only eval takes one here."
            )
        for graph, output in {output.op.graph: output for output in (*targets, *fed)}.items():
            if why := self.why_hidden(graph):
                raise UsageError(f"Cannot evaluate {output.name}: {why}. Evaluate that op's outputs instead.")
        return Demand(self.stored, targets, fed, allow, detached)

    def why_hidden(self, graph: Graph) -> str | None:
        """Why the values in a body cannot be fetched, in words that follow a colon. None if they can."""
        if not (holder := graph.caller):
            return None
        return f"it is inside {holder.name}, and {self.runtime} shows no values inside a {holder.type}"

    def choose_device(self, name: str, target: str | None = None) -> Device:
        """The device that a name such as `auto` or `gpu:1` stands for."""
        if target:
            raise UsageError(f"This {self.stored.title} runs on no server. Leave out {spelled().name('target')}.")
        if name.lower() not in ("auto", "cpu", "cpu:0"):
            raise UsageError(f"{self.runtime} runs only on the CPU here, not on '{brief(name)}'. Use cpu or auto.")
        return Device(f"{LOCAL}CPU:0", "CPU", 0)

    def composites(self, inputs: Iterable[Output]) -> list[Composite]:
        """The sparse and ragged tensors that any of `inputs` is a part of."""
        return []

    def op_builder(self, step: str) -> OpBuilder:
        from tfinspect.backends.computed import Builder

        def added(graph: Graph) -> None:
            self.added_ops |= graph.by_name
            self._inferred[graph] = Shapes({op: (op.layout.tensors[0].shape,) for op in graph.operations})

        taken = {name.partition("/")[0] for name in (*self.stored.graph.body.names, *self.added_ops)}
        scopes = (f"{step}_{number}" if number else step for number in itertools.count())
        return Builder(next(scope for scope in scopes if scope not in taken), self.stored.shapes, added)

    @staticmethod
    def timed_out(seconds: float | None) -> str:
        return f"The run timed out after {seconds or 0:g} s. Raise {spelled().name('timeout')}."

    # Weights

    def located(self, weight: Weight) -> Weight:
        """A variable with the location of its saved value. Raises RunError if the checkpoint's index is damaged."""
        return weight

    def value_of(self, weight: Weight) -> Array:
        """The saved value of a weight that has been `located`."""
        array: Array = weight.op.attrs["value"].numpy()
        return array

    def pieces_of(self, weight: Weight) -> Iterator[Array]:
        """As `value_of`, in arrays of a bounded size."""
        yield from weight.op.attrs["value"].pieces()

    def checksum(self, weight: Weight) -> int | None:
        """A checksum of a weight's saved value. None if it has none."""
        return zlib.crc32(self.value_of(weight).tobytes())

    def initialisers(self, resource: Operation) -> list[Operation]:
        """The ops that fill a table or a variable when the model is loaded."""
        return []

    def saved_contents(self, resource: Operation) -> list[Array]:
        """What is saved for a resource that is not a variable, such as a mutable table's keys and values."""
        return []

    # The rules of `check`

    @abstractmethod
    def findings(self, coverage: Coverage, allow: Collection[str]) -> Iterable[Finding]:
        """The findings of this backend's rules that need only the files, not the runtime."""

    def runtime_findings(
        self, coverage: Coverage, earlier: Sequence[Finding], ignore: Collection[str]
    ) -> Iterable[Finding]:
        """The findings that are slow or need the runtime. None of the model's ops may run."""
        return ()

    def op_types(self) -> Collection[str]:
        """The runtime's op types, to suggest when a user names an unknown one. Empty if they are not known."""
        return ()

    def file_findings(self) -> Iterable[Finding]:
        """The weights and assets that are missing or damaged. They are among `findings` too."""
        return ()
