"""Getting values out of a run: a plain fetch, or a tap that records every value inside a loop or a branch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfinspect.engine.messages import RawTensor
from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.tensor_protos import to_array
from tfinspect.graph import control_flow
from tfinspect.graph.calls import origin
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Output
from tfinspect.rewrite.emitter import Emitter
from tfinspect.rewrite.nodes import Writer
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import INT64, STRING, DType
from tfinspect.tensors.stats import Stats
from tfinspect.variables.resources import variable_type


class Probe(NamedTuple):
    """The nodes that give one output's values."""

    fetch: str | None = None
    drain: tuple[str, str, str] | None = None  # a tap's keys and values, and the op that clears it


class Readout(NamedTuple):
    """An output's values in order: one, unless it is inside a loop or a branch."""

    values: list[Array]
    gated: bool = False
    last: Array | None = None  # set when more values came than were kept


def readable_type(output: Output) -> DType | None:
    """The dtype of the value that an output shows: for a variable's handle, the variable's. None for other handles."""
    dtype = dtypes.base_or_float(output.dtype)
    if dtype == "resource" and (source := origin(output).op).type in VARIABLES:
        dtype = variable_type(source)[0] or dtype
    return None if dtype.is_handle else dtype


def attach(emitter: Emitter, output: Output, dtype: DType | None, summary: bool, cap: int, detached: bool) -> Probe:
    """With `summary`, the probe gives the statistics of each value, so that no value has to outlive its readers."""
    gated = not detached and control_flow.is_gated(output)
    writer, edge = (emitter.top if detached else emitter.unit(output.op.graph)).writer, emitter.edge(output)
    if output.dtype == "resource" and dtype:
        edge = writer.add("ReadVariableOp", [edge], dtype=dtype)
    if dtype is None:
        emitter.keep(writer.add("Identity", [edge], T=output.dtype), output.op.graph)
        return Probe()
    if dtype.kind == "q" and (gated or summary):
        plain = dtypes.named(dtype.removeprefix("q"))
        edge, dtype = writer.add("Bitcast", [edge], T=dtype, type=plain), plain
    if summary:
        edge, dtype = _summary(writer, edge, dtype)
    else:
        edge = writer.add("Identity", [edge], T=dtype)
    if not gated:
        return Probe(fetch=edge)
    # The tap is a table from the number of each value to its bytes. Values past the cap overwrite one last row.
    attrs = {"shared_name": writer.namer("_tap"), "key_dtype": INT64, "value_dtype": STRING}
    table = writer.add("MutableHashTableV2", [f"^{edge}"], name=None, **attrs)
    key = writer.add(
        "Minimum", [writer.add("LookupTableSizeV2", [table]), writer.constant(cap, INT64, [edge])], T=INT64
    )
    row = [table, key, writer.add("SerializeTensor", [edge], T=dtype)]
    emitter.keep(writer.add("LookupTableInsertV2", row, Tin=INT64, Tout=STRING), output.op.graph)
    top = emitter.top.writer
    table = top.add("MutableHashTableV2", name=None, **attrs)
    rows = top.add("LookupTableExportV2", [table], Tkeys=INT64, Tvalues=STRING)
    return Probe(drain=(f"{rows}:0", f"{rows}:1", top.add("LookupTableRemoveV2", [table, rows], Tin=INT64)))


def _summary(writer: Writer, edge: str, dtype: DType) -> tuple[str, DType]:
    if dtype.kind == "S":
        return writer.add("Shape", [edge], T=dtype, out_type=INT64), INT64
    if dtype.kind == "c":
        real = dtypes.FLOAT32 if dtype.size == 8 else dtypes.FLOAT64
        edge, dtype = writer.add("ComplexAbs", [edge], T=dtype, Tout=real), real
    elif dtype not in ("float32", "float64", "int32", "int64"):
        wide = dtypes.FLOAT32 if dtype.kind == "f" else dtypes.INT32 if dtype.size < 4 else dtypes.FLOAT64
        edge, dtype = writer.add("Cast", [edge], SrcT=dtype, DstT=wide), wide
    return writer.add("DebugNumericSummary", [edge], T=dtype, tensor_name="value:0"), dtypes.FLOAT64


def read_summary(summary: Array) -> tuple[tuple[int, ...], Stats]:
    """The shape and the statistics in what a summary probe gave."""
    if summary.dtype.kind == "i":
        return tuple(summary.tolist()), Stats(size=math.prod(summary.tolist()))
    _, size, nan, low_inf, _, zeros, _, high_inf, low, high, mean, variance, _, _, *dims = summary.tolist()
    stats = Stats(zeros=int(zeros), nan=int(nan), inf=int(low_inf + high_inf), size=int(size))
    if stats.finite:
        stats = stats._replace(min=low, max=high, mean=mean, std=math.sqrt(max(variance, 0)))
    return tuple(map(int, dims)), stats


def drained(keys: Array, rows: Array, cap: int) -> Readout:
    values = [to_array(protos.TensorProto.FromString(row), "a tapped value").copy() for row in rows[np.argsort(keys)]]
    return Readout(values[:cap], gated=True, last=values[cap] if len(values) > cap else None)


def to_raw(array: Array, dtype: DType) -> RawTensor:
    return RawTensor(dtype.number, array.shape, list(array.flat) if dtype.kind == "S" else array.tobytes())


def from_raw(raw: RawTensor) -> Array:
    dtype = dtypes.from_number(raw.dtype)
    assert dtype
    data: Sequence[Any] = raw.data
    if isinstance(data, list):
        return np.array(data, object).reshape(raw.shape)
    assert isinstance(data, bytes | bytearray)
    return np.frombuffer(data, dtype.numpy).reshape(raw.shape)
