"""Reports about layers: `summary` and `show LAYER`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tfinspect.api.records import LayerRow, Summary
from tfinspect.base.text import count, printable, size
from tfinspect.graph.weights import Weight
from tfinspect.layers.layer import Layer
from tfinspect.model import Output
from tfinspect.render.numbers import bar, duration
from tfinspect.render.report import Listing, Report
from tfinspect.render.screen import DTYPE, SHAPE, TYPE, WARN, Column, Line, Screen, numeric
from tfinspect.tensors.shapes import shape_text


def rounded(number: int) -> str:
    """A count in three digits, such as 3.86 G."""
    for unit, step in (("T", 1e12), ("G", 1e9), ("M", 1e6)):
        if number >= step * 0.9995:
            return f"{number / step:.3g} {unit}"
    return f"{number:,}"


def _shapes(row: LayerRow) -> str:
    shapes = [shape_text(output.shape) for output in row.outputs]
    return " ".join(shapes) if len(shapes) <= 2 else f"{shapes[0]} +{len(shapes) - 1}"


def _with_fused(row: LayerRow) -> str:
    whole = " + ".join([row.name, *row.fused])
    return whole if len(whole) <= 40 or not row.fused else f"{row.name} + {len(row.fused)} more"


def _row_record(memory: bool, row: LayerRow) -> dict[str, object]:
    record = row._asdict() | {"outputs": [output._asdict() for output in row.outputs]}
    optional = ("microseconds", "fused", *["live_bytes"] * (not memory))
    return {key: value for key, value in record.items() if key not in optional or value not in (None, [])}


def summary_listing(summary: Summary, memory: bool = False) -> Listing[LayerRow]:
    columns: list[Column[LayerRow]] = [
        Column("layer", lambda row: row.name, kind="name", shown=_with_fused),
        Column("kind", lambda row: row.kind, TYPE, spare=summary.microseconds is not None),
        Column("outputs", lambda row: ",".join(output.name for output in row.outputs), only="tsv"),
        Column("dtypes", lambda row: ",".join(output.dtype or "?" for output in row.outputs), only="tsv"),
        Column("output", lambda row: " ".join(shape_text(each.shape) for each in row.outputs), SHAPE, shown=_shapes),
        numeric("params", lambda row: row.parameters, lambda row: f"{row.parameters:,}" if row.parameters else ""),
        numeric("MACs", lambda r: r.macs, lambda r: "?" if r.macs is None else rounded(r.macs) if r.macs else ""),
    ]
    totals = [count(len(summary), "layer"), count(summary.parameters, "parameter")]
    counted = sum(row.macs or 0 for row in summary)
    if summary.macs is not None:
        totals.append(f"{rounded(counted)} multiply-accumulates (MACs)")
    elif counted:
        totals.append(f"at least {rounded(counted)} multiply-accumulates (MACs)")
    if summary.microseconds is not None:
        slowest = max(row.microseconds or 0 for row in summary) or 1
        columns += [
            numeric("time", lambda row: round(row.microseconds or 0, 1), lambda row: duration(row.microseconds or 0)),
            Column("", lambda row: bar((row.microseconds or 0) / slowest, 8), "blue", only="table", spare=True),
        ]
        totals.append(f"{duration(summary.microseconds)} over all threads")
    if memory:
        peak = max(summary, key=lambda row: row.live_bytes or 0, default=None)
        columns += [
            numeric(
                "live", lambda row: row.live_bytes, lambda row: "?" if row.live_bytes is None else size(row.live_bytes)
            ),
            Column("", lambda row: "◀ peak" if row is peak and row.live_bytes else "", WARN, only="table"),
        ]
        if peak and peak.live_bytes:
            is_known = all(row.live_bytes is not None for row in summary)
            totals.append(
                f"{'at most' if is_known else 'a peak of at least'} {size(peak.live_bytes)} of live activations"
            )
    unknown = " ? is where a shape, a trip count or an op is not known." if summary.macs is None else ""
    return Listing(summary, columns, partial(_row_record, memory), footer=", ".join(totals) + "." + unknown)


def _value_record(value: Output | Weight) -> dict[str, object]:
    return {"name": value.name, "dtype": value.dtype, "shape": value.shape}


class LayerDetail(Report):
    def __init__(self, layer: Layer) -> None:
        self._layer = layer

    def document(self) -> object:
        layer = self._layer
        return {
            "name": layer.name,
            "kind": layer.kind,
            "inputs": list(map(_value_record, layer.inputs)),
            "outputs": list(map(_value_record, layer.outputs)),
            "weights": list(map(_value_record, layer.weights)),
            "parameters": layer.parameters,
            "types": layer.types,
        }

    def _sections(self) -> dict[str, Sequence[Output | Weight]]:
        return {"input": self._layer.inputs, "output": self._layer.outputs, "weight": self._layer.weights}

    def names(self) -> Iterable[str]:
        return [self._layer.name]

    def rows(self) -> Iterator[Sequence[str]]:
        layer = self._layer
        yield from (("name", layer.name), ("kind", layer.kind), ("parameters", str(layer.parameters)))
        for field, values in self._sections().items():
            for index, value in enumerate(values):
                yield field, str(index), value.name, value.dtype or "?", shape_text(value.shape)
        yield from (("type", type, str(total)) for type, total in layer.types.items())

    def lines(self, screen: Screen) -> Iterator[Line]:
        layer = self._layer
        yield from screen.share_prefix([op.name for op in (*layer.ops, *(value.op for value in layer.inputs))])
        total = count(layer.parameters, "parameter")
        yield [(printable(layer.name), "bold"), (f"  {printable(layer.kind)} layer", TYPE), (f"  {total}", "dim")]
        for field, values in self._sections().items():
            if values:
                yield [(f"{field}s", "bold dim")]
            for value in values:
                facts = [(f"  {value.dtype or '?'}", DTYPE), (f" {shape_text(value.shape)}", SHAPE)]
                yield [(f"  {screen.short(value.name)}", ""), *facts]
        yield [("ops", "bold dim")]
        types = (type if total == 1 else f"{total}×{type}" for type, total in layer.types.items())
        yield from screen.wrapped(", ".join(types), TYPE, "  ")
