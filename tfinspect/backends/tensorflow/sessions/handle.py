"""The parent's handle on one TensorFlow session in the engine: arrays in, arrays and measurements out."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pickle import PickleBuffer
from typing import NamedTuple

from tfinspect.backends.request import LOCAL, Device
from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import shape_from
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.engine.messages import FileSpan, RawTensor
from tfinspect.backends.tensorflow.engine.worker import Worker
from tfinspect.process.shared import SharedMemory, Span
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import elements

_TRANSFERS = frozenset(("_Send", "_Recv", "_HostSend", "_HostRecv", "_Arg"))


class NodeRun(NamedTuple):
    """One execution of a node. A GPU's kernels are listed again, with their stream as the device."""

    node: str
    device: str
    fusion: str | None  # the kernel's name, if TensorFlow fused several ops into this node
    start: int  # in microseconds
    microseconds: float
    bytes: int  # of its outputs
    thread: int


class Measurements:
    def __init__(self, run_metadata: bytes, seconds: float) -> None:
        self.seconds = seconds  # of the whole run, inside TensorFlow
        self._metadata = protos.RunMetadata.FromString(run_metadata)

    def placement(self) -> list[tuple[str, str]]:
        """Each node that computes, with its device."""
        nodes = (node for graph in self._metadata.partition_graphs for node in graph.node)
        return [(node.name, node.device.removeprefix(LOCAL)) for node in nodes if node.op not in _TRANSFERS]

    def node_runs(self) -> list[NodeRun]:
        devices = self._metadata.step_stats.dev_stats
        return [_node_run(stats, each.device.removeprefix(LOCAL)) for each in devices for stats in each.node_stats]


class SessionConfig(NamedTuple):
    target: str | None = None  # a server's address
    cpus: int | None = None  # split the processor into this many devices, and hide the GPUs
    optimize: bool = False  # let TensorFlow's graph optimiser work, as it does when a model is served


class SessionHandle:
    def __init__(self, engine: Engine, config: SessionConfig) -> None:
        self._engine, self._number = engine, next(engine.session_numbers)
        engine.call(Worker.open_session, self._number, _serialized(config), config.target or "")
        self._generation = engine.generation

    @property
    def is_alive(self) -> bool:
        """False once the engine's process has been replaced."""
        return self._generation == self._engine.generation

    def close(self) -> None:
        self._engine.call(Worker.close_session, self._number)

    def devices(self) -> list[Device]:
        return [Device(*each) for each in self._engine.call(Worker.devices, self._number)]

    def extend(self, graph_def: bytes | FileSpan) -> None:
        self._engine.call(Worker.extend, self._number, graph_def)

    def run(
        self,
        feeds: Mapping[str, RawTensor],
        fetches: Sequence[str],
        targets: Sequence[str],
        placement: bool = False,
        timing: bool = False,
        shared: SharedMemory | None = None,
    ) -> tuple[list[Array], Measurements]:
        """The fetched values. The measurements hold where nodes ran, and for how long, only if that is asked for."""
        level = protos.RunOptions.FULL_TRACE if timing else protos.RunOptions.NO_TRACE
        options = protos.RunOptions(output_partition_graphs=placement, trace_level=level).SerializeToString()
        values, metadata, seconds = self._engine.call(
            Worker.run, self._number, dict(feeds), fetches, targets, options, shared.lease() if shared else None
        )
        return [_from_raw(value, shared) for value in values], Measurements(metadata, seconds)


def to_raw(array: Array, dtype: DType, shared: SharedMemory | None = None) -> RawTensor:
    if span := shared and shared.span_of(array):
        return RawTensor(dtype.number, array.shape, span)
    if dtype.kind == "S":
        return RawTensor(dtype.number, array.shape, list(array.flat))
    # A PickleBuffer avoids a copy. It must wrap the array: one over a memoryview crashes CPython's garbage collector
    # when a traceback keeps both in a cycle.
    return RawTensor(dtype.number, array.shape, PickleBuffer(array.ravel().view("u1")))  # type: ignore[arg-type]


def _from_raw(raw: RawTensor, shared: SharedMemory | None) -> Array:
    import numpy as np

    dtype = dtypes.from_number(raw.dtype)
    assert dtype
    if isinstance(raw.data, list):
        return np.array(raw.data, object).reshape(raw.shape)
    if shared and isinstance(raw.data, Span):
        return shared.bytes_at(raw.data).view(dtype.numpy).reshape(raw.shape)
    assert isinstance(raw.data, bytes | bytearray)
    return np.frombuffer(raw.data, dtype.numpy).reshape(raw.shape)


def _serialized(config: SessionConfig) -> bytes:
    message = protos.ConfigProto(allow_soft_placement=True, isolate_session_state=True)
    message.gpu_options.allow_growth = True
    if config.cpus:
        message.device_count["CPU"], message.device_count["GPU"] = config.cpus, 0
    if not config.optimize:
        message.graph_options.optimizer_options.opt_level = protos.OptimizerOptions.L0
        message.graph_options.rewrite_options.disable_meta_optimizer = True
    return message.SerializeToString()


def _node_run(stats: protos.NodeExecStats, device: str) -> NodeRun:
    fusion = re.search(r" = _(?:MklNative|Mkl)?(\w*(?:Fused|With)\w+)\(", stats.timeline_label)
    size = 0
    for output in stats.output:
        dtype = dtypes.from_number(output.tensor_description.dtype)
        size += (elements(shape_from(output.tensor_description.shape)) or 0) * (dtype.size if dtype else 0)
    # The executor fills in both units. A GPU's tracer gives only whole microseconds, rounded down.
    duration = stats.all_end_rel_nanos / 1000 or stats.all_end_rel_micros
    name = stats.node_name.partition(":")[0]
    return NodeRun(name, device, fusion[1] if fusion else None, stats.all_start_micros, duration, size, stats.thread_id)
