"""The parent's handle on one TensorFlow session in the engine: arrays in, arrays and measurements out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pickle import PickleBuffer
from typing import NamedTuple

from tfinspect.engine.client import Engine
from tfinspect.engine.measurements import Measurements
from tfinspect.engine.messages import (
    CloseSession,
    Device,
    ExtendGraph,
    FileSpan,
    ListDevices,
    OpenSession,
    RawTensor,
    RunGraph,
)
from tfinspect.formats.definitions import protos
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType


class SessionConfig(NamedTuple):
    target: str | None = None  # a server's address
    cpus: int | None = None  # split the processor into this many devices, and hide the GPUs
    optimize: bool = False  # let TensorFlow's graph optimiser work, as it does when a model is served


class SessionHandle:
    def __init__(self, engine: Engine, config: SessionConfig) -> None:
        self._engine, self._number = engine, next(engine.session_numbers)
        engine.ask(OpenSession(self._number, _serialized(config), config.target or ""))
        self._generation = engine.generation

    @property
    def is_alive(self) -> bool:
        """False once the engine's process has been replaced."""
        return self._generation == self._engine.generation

    def close(self) -> None:
        self._engine.ask(CloseSession(self._number))

    def devices(self) -> list[Device]:
        return self._engine.ask(ListDevices(self._number))

    def extend(self, graph_def: bytes | FileSpan) -> None:
        self._engine.ask(ExtendGraph(self._number, graph_def))

    def run(
        self,
        feeds: Mapping[str, RawTensor],
        fetches: Sequence[str],
        targets: Sequence[str],
        placement: bool = False,
        timing: bool = False,
    ) -> tuple[list[Array], Measurements]:
        """The fetched values. The measurements hold where nodes ran, and for how long, only if that is asked for."""
        level = protos.RunOptions.FULL_TRACE if timing else protos.RunOptions.NO_TRACE
        options = protos.RunOptions(output_partition_graphs=placement, trace_level=level).SerializeToString()
        values, metadata, seconds = self._engine.ask(RunGraph(self._number, dict(feeds), fetches, targets, options))
        return [_from_raw(value) for value in values], Measurements(metadata, seconds)


def to_raw(array: Array, dtype: DType) -> RawTensor:
    if dtype.kind == "S":
        return RawTensor(dtype.number, array.shape, list(array.flat))
    return RawTensor(dtype.number, array.shape, PickleBuffer(array.ravel().view("u1").data))  # which spares a copy


def _from_raw(raw: RawTensor) -> Array:
    import numpy as np

    dtype = dtypes.from_number(raw.dtype)
    assert dtype
    if isinstance(raw.data, list):
        return np.array(raw.data, object).reshape(raw.shape)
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
