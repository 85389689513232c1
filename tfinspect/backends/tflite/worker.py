"""LiteRT's child process: it runs plans, and reads the tensors that they watch."""

import importlib
import io
import os
import struct
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from tfinspect.backends.tflite.messages import Cut, Flow, Part, Placement, Plan, Series, Watch
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import stats_of

if TYPE_CHECKING:
    from tfinspect.backends.tflite.accelerator import GpuSession

Record = Callable[[int, Array], None]


class Session:
    """One interpreter that keeps every tensor. A delegate keeps only the outputs, which in a cut are all of them."""

    def __init__(self, path: str, cut: Cut | None = None, is_delegated: bool = False) -> None:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        source: dict[str, object] = {"model_path": path}
        if cut:
            content = Path(path).read_bytes()
            narrow(copy := io.BytesIO(content), io.BytesIO(content), cut)
            source = {"model_content": copy.getvalue()}
        self._interpreter = Interpreter(
            **source,
            experimental_preserve_all_tensors=not is_delegated,
            experimental_op_resolver_type=OpResolverType.AUTO
            if is_delegated
            else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        self._native = self._interpreter._interpreter  # the public methods reach only the first subgraph

    def feed(self, subgraph: int, feeds: Mapping[int, Array]) -> None:
        for index, array in feeds.items():
            self._native.ResizeInputTensor(index, np.array(array.shape, np.int32), False, subgraph)
        self._native.AllocateTensors(subgraph)
        for index, array in feeds.items():
            self._native.SetTensor(index, array, subgraph)

    def invoke(self, subgraph: int) -> None:
        self._native.Invoke(subgraph)

    def read(self, subgraph: int, index: int) -> Array:
        if 0 in (shape := self._native.TensorSize(index, subgraph)):  # it has no memory, which LiteRT takes for a fault
            return np.empty(shape, self._native.TensorType(index, subgraph))
        return np.asarray(self._native.GetTensor(index, subgraph))


class Worker:
    def __init__(self) -> None:
        importlib.import_module("ai_edge_litert.interpreter")  # so that a failure is reported as a load failure
        self._kept: tuple[object, Session] | None = None
        self._replays: dict[int, Session] = {}
        self._on_gpu: tuple[Part, GpuSession] | None = None

    def load(self, path: str, subgraphs: Sequence[int]) -> None:
        """Raise unless LiteRT, with its default delegate, takes the file and prepares these subgraphs."""
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(path)
        for subgraph in subgraphs:
            interpreter._interpreter.AllocateTensors(subgraph)

    def reset(self) -> None:
        self._kept = None

    def write_parts(self, path: str, parts: Sequence[Part]) -> list[bytes]:
        from tfinspect.backends.tflite.editing import Editor

        return list(map(Editor(Path(path).read_bytes()).write, parts))

    def on_gpu(self, path: str, part: Part, feeds: Mapping[str, Array] | None) -> tuple[Placement, dict[str, Array]]:
        """Without feeds, the part is only compiled."""
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        from tfinspect.backends.tflite.accelerator import GpuSession

        if self._on_gpu is None or self._on_gpu[0] != part:
            [content] = self.write_parts(path, [part])
            if part.shapes:  # the accelerator sizes its outputs as the file says, so the file must have the new sizes
                plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
                sizer = Interpreter(model_content=content, experimental_op_resolver_type=plain)
                sizer.allocate_tensors()
                ends = zip(dict.fromkeys(part.outputs.values()), sizer.get_output_details(), strict=True)
                shapes = {**part.shapes, **{index: details["shape"].tolist() for index, details in ends}}
                [content] = self.write_parts(path, [part._replace(shapes=shapes)])
            self._on_gpu = part, GpuSession(content)
        session = self._on_gpu[1]
        return session.placement, {} if feeds is None else session.run(feeds)

    def run(self, plan: Plan, keep: str, most: int) -> dict[int, Series]:
        """A series for each place that got a value, of "values", "shapes" or "digests" (a shape and statistics)."""
        found: dict[int, Series] = {}

        def record(place: int, array: Array) -> None:
            reading: object = array if keep == "values" else array.shape
            if keep == "digests":
                reading = (array.shape, stats_of(array))
            series = found.setdefault(place, Series([], []))
            if len(series.kept) < most:
                series.kept.append(reading)
            else:
                series.last[:] = [reading]

        self._replays.clear()
        self._watch(plan.path, self._session(plan), plan.watch, plan.feeds, record)
        return found

    def time(self, plan: Plan) -> list[tuple[float, int]]:
        """Each step's microseconds and output bytes. LiteRT's Python API times no op, so each runs alone."""
        whole, subgraph, found = self._session(plan), plan.watch.subgraph, []
        whole.feed(subgraph, plan.feeds)
        whole.invoke(subgraph)
        for step in plan.cut.steps:
            alone = Session(plan.path, Cut(plan.cut.places, step.inputs, (step,)), plan.is_delegated)
            alone.feed(subgraph, {index: whole.read(subgraph, index) for index in step.inputs})
            alone.invoke(subgraph)  # the first time, an op also lays out its weights
            start = time.perf_counter()
            alone.invoke(subgraph)
            spent = time.perf_counter() - start
            found.append((spent * 1e6, sum(alone.read(subgraph, index).nbytes for index in step.outputs)))
        return found

    def time_whole(self, plan: Plan) -> float:
        session = self._session(plan)
        session.feed(plan.watch.subgraph, plan.feeds)
        start = time.perf_counter()
        session.invoke(plan.watch.subgraph)
        return time.perf_counter() - start

    def _session(self, plan: Plan) -> Session:
        cut = None if plan.is_whole and not plan.is_delegated else plan.cut
        if self._kept is None or self._kept[0] != (plan.path, cut):
            self._kept = None  # free it first
            self._kept = (plan.path, cut), Session(plan.path, cut, plan.is_delegated)
        return self._kept[1]

    def _watch(self, path: str, session: Session, watch: Watch, feeds: Mapping[int, Array], record: Record) -> None:
        session.feed(watch.subgraph, feeds)
        before = {**feeds, **{index: session.read(watch.subgraph, index) for index in watch.variables}}
        session.invoke(watch.subgraph)

        def read(index: int) -> Array:
            return before[index] if index in before else session.read(watch.subgraph, index)

        for place, index in watch.tensors.items():
            record(place, read(index))
        for flow in watch.flows:
            results = self._replay(path, flow, list(map(read, flow.inputs)), record)
            if not all(map(_same, results, map(read, flow.outputs))):
                raise RuntimeError(f"{flow.name} gives other results when replayed, so its inner values are unknown")

    def _replay(self, path: str, flow: Flow, values: list[Array], record: Record) -> list[Array]:
        """LiteRT keeps no values from a loop's iterations, so this runs them again, one subgraph at a time."""

        def call(watch: Watch, arguments: Iterable[Array]) -> list[Array]:
            if watch.subgraph not in self._replays:
                self._replays[watch.subgraph] = Session(path)
            session, feeds = self._replays[watch.subgraph], dict(zip(watch.inputs, arguments, strict=True))
            self._watch(path, session, watch, feeds, record)
            return [feeds[index] if index in feeds else session.read(watch.subgraph, index) for index in watch.outputs]

        if not flow.is_loop:
            return call(flow.bodies[0 if values[0].all() else 1], values[1:])
        while call(flow.bodies[0], values)[0].all():
            values = call(flow.bodies[1], values)
        return values


def _same(one: Array, other: Array) -> bool:
    return bool(np.array_equal(one.ravel(), other.ravel(), equal_nan=one.dtype.kind in "fc"))


def narrow(copy: IO[bytes], original: IO[bytes], cut: Cut) -> None:
    """Reduce the subgraph to the cut's operators and inputs. Every tensor that they write becomes an output."""
    inputs, outputs, operators = cut.places
    if operators:
        offsets = []
        for place, step in enumerate(cut.steps):  # an offset counts from its own place
            original.seek(operators + 4 * step.number)
            offsets.append(struct.unpack("<I", original.read(4))[0] + 4 * (step.number - place))
        copy.seek(operators - 4)
        copy.write(_vector(offsets))
    for field, indices in ((inputs, cut.inputs), (outputs, [index for step in cut.steps for index in step.outputs])):
        if field:
            end = copy.seek(0, os.SEEK_END)
            copy.write(bytes(-end % 4) + _vector(indices))
            copy.seek(field)
            copy.write(struct.pack("<I", end + -end % 4 - field))
    copy.flush()


def _vector(items: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(items) + 1}I", len(items), *items)
