"""The nodes that get values out of a run: a plain fetch, or a tap that records each value in a loop or a branch."""

from collections.abc import Sequence
from typing import NamedTuple

from tfinspect.backends.tensorflow.rewrite.emitter import Emitter
from tfinspect.backends.tensorflow.rewrite.nodes import Writer, boxed, is_rare
from tfinspect.graph import control_flow
from tfinspect.model import Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import INT64, STRING, DType

_JOINED = 256  # inputs of one node


class Watch(NamedTuple):
    """What probes keep."""

    summary: bool = False  # each value's statistics instead of the value, so that no value has to outlive its readers
    cap: int = 1000  # how many values a tap keeps, besides the last


class Tap(NamedTuple):
    """The nodes that read and clear a tap: a table from each value's number to its serialized tensor."""

    keys: str
    rows: str
    clear: str
    dtype: DType  # of the values


class Probe(NamedTuple):
    """The nodes that give one output's values. A handle has neither."""

    fetch: str | None = None
    tap: Tap | None = None
    is_whole: bool = False  # a summary was asked for, but TensorFlow has no way to make one of this dtype
    is_joined: bool = False  # its summary comes as a part of the one fetch that `joined` gives


def attach(emitter: Emitter, output: Output, dtype: DType | None, watch: Watch) -> Probe:
    """`dtype` is that of the value to read, or None for a handle that has none."""
    detached, top = emitter.demand.detached, emitter.draft.top
    gated = not detached and control_flow.is_gated(output)
    writer, edge = top if detached else emitter.writer(output.op.graph), emitter.edge(output)
    if output.dtype == "resource" and dtype:
        edge = writer.add("ReadVariableOp", [edge], dtype=dtype)
    if dtype is None:
        emitter.keep(writer.add("Identity", [edge], T=output.dtype), output.op.graph)
        return Probe()
    is_whole = watch.summary and is_rare(dtype)
    if watch.summary and not is_whole:
        edge, dtype = _summary(writer, edge, dtype)
    else:
        edge = writer.add("Identity", [edge], T=dtype)
    if not gated:
        return Probe(fetch=edge, is_whole=is_whole, is_joined=watch.summary and dtype == dtypes.FLOAT64)
    # A table needs no edge to NextIteration, so it works in a branch inside a TF1 loop too.
    attrs = {"shared_name": writer.namer.added("tap"), "key_dtype": INT64, "value_dtype": STRING}
    table = writer.add("MutableHashTableV2", [f"^{edge}"], name=None, **attrs)
    # Values past the cap overwrite one last row.
    cap = writer.constant(watch.cap, INT64, [f"^{edge}"])
    key = writer.add("Minimum", [writer.add("LookupTableSizeV2", [table]), cap], T=INT64)
    value, carried = boxed(writer, edge, dtype)
    row = [table, key, writer.add("SerializeTensor", [value], T=carried)]
    emitter.keep(writer.add("LookupTableInsertV2", row, Tin=INT64, Tout=STRING), output.op.graph)
    table = top.add("MutableHashTableV2", name=None, **attrs)
    rows = top.add("LookupTableExportV2", [table], Tkeys=INT64, Tvalues=STRING)
    clear = top.add("LookupTableRemoveV2", [table, rows], Tin=INT64)
    return Probe(tap=Tap(f"{rows}:0", f"{rows}:1", clear, dtype), is_whole=is_whole)


def joined(writer: Writer, probes: Sequence[Probe]) -> str | None:
    """One fetch for many summaries. TensorFlow searches the whole graph for each fetch, which is quadratic."""
    edges = [probe.fetch for probe in probes if probe.fetch and probe.is_joined]
    axis = writer.constant(0, dtypes.INT32) if edges[1:] else ""
    while edges[1:]:
        groups = [edges[start : start + _JOINED] for start in range(0, len(edges), _JOINED)]
        edges = [
            writer.add("ConcatV2", [*group, axis], N=len(group), T=dtypes.FLOAT64) if group[1:] else group[0]
            for group in groups
        ]
    return edges[0] if edges else None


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
