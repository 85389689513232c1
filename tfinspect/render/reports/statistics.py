"""Reports with statistics and costs: `weights`, `trace` and `profile`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tfinspect.base import notes
from tfinspect.base.text import count, printable, size
from tfinspect.graph.traits import PRODUCTS, UNPACKING
from tfinspect.graph.weights import Weight
from tfinspect.render.numbers import alarms, bar, duration, number, stats_spans, zero_share
from tfinspect.render.plain import stats_record
from tfinspect.render.report import Listing
from tfinspect.render.screen import BAD, DTYPE, SHAPE, TYPE, Column, Item, Line, Screen, numeric, plain_name
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.stats import Stats

if TYPE_CHECKING:
    from tfinspect.run.profiling import Cost, Profile
    from tfinspect.run.tracing import Trace


def _stats_columns(of: Callable[[Item], Stats | None]) -> list[Column[Item]]:
    def field(name: str) -> Callable[[Item], object]:
        return lambda item: getattr(of(item), name, None)

    def rounded(name: str) -> Callable[[Item], str]:
        return lambda item: number(getattr(of(item), name, None), 3)

    return [
        *(
            Column(name, field(name), kind="number", shown=rounded(name), spare=name == "std")
            for name in ("min", "max", "mean", "std")
        ),
        Column("zeros", field("zeros"), "magenta", "number", shown=lambda item: (s := of(item)) and zero_share(s)),
        *(Column(name, field(name), only="tsv") for name in ("nan", "inf")),
        Column("", lambda item: (s := of(item)) and alarms(s), BAD, only="table"),
    ]


def weight_listing(weights: Sequence[Weight], stats: Mapping[Weight, Stats] | None) -> Listing[Weight]:
    def record(weight: Weight) -> dict[str, object]:
        made = {field: getattr(weight, field) for field in ("name", "dtype", "shape", "bytes", "kind")}
        made["key"] = weight.saved.key if weight.saved else None
        return made if stats is None else made | {"stats": stats_record(stats.get(weight))}

    only = "tsv" if stats else ""
    columns: list[Column[Weight]] = [
        Column("name", lambda weight: weight.name, kind="name"),
        Column("dtype", lambda weight: weight.dtype, DTYPE, spare=bool(stats)),
        Column("shape", lambda weight: shape_text(weight.shape), SHAPE),
        Column("size", lambda w: w.bytes, "", "number", lambda w: "" if w.bytes is None else size(w.bytes), only),
        Column("kind", lambda weight: weight.kind, "dim", shown=_role, only=only),
        *(_stats_columns(stats.get) if stats is not None else ()),
    ]
    totals = f"{count(sum(w.parameters for w in weights), 'parameter')}, {size(sum(w.bytes or 0 for w in weights))}"
    return Listing(weights, columns, record, footer=f"{count(len(weights), 'weight')}, {totals}")


def _role(weight: Weight) -> str:
    """A converter names a constant after any op that it was fused with, so its place at its reader says more."""
    uses = weight.op.output(0).consumers if weight.op.layout.tensors else ()
    while len(uses) == 1 and uses[0].op.role in UNPACKING:
        uses = uses[0].op.output(0).consumers
    if len(uses) != 1 or uses[0].op.role not in PRODUCTS or not weight.parameters:
        return weight.kind
    return "bias" if len(weight.shape or ()) == 1 else "kernel"


def _trace_record(trace: Trace) -> dict[str, object]:
    made = {"name": trace.name, "type": trace.output.op.type, "dtype": trace.dtype, "shape": trace.shape}
    layer = {} if trace.layer is None else {"layer": trace.layer or None}
    sampled = {key: value for key in ("dead_channels", "sample") if (value := getattr(trace, key)) is not None}
    return (
        made
        | {"stats": stats_record(trace.stats)}
        | layer
        | sampled
        | ({"runs": len(trace.runs)} if trace.gated else {})
    )


def _first_bad_record(trace: Trace) -> dict[str, object]:
    where = {field: getattr(trace, field) for field in ("iteration", "turns", "weight", "index")}
    return _trace_record(trace) | where | {"inputs": list(map(_trace_record, trace.inputs))}


class Traces(Listing["Trace"]):
    def __init__(self, traces: Sequence[Trace]) -> None:
        def shape(trace: Trace) -> str:
            runs = len(trace.runs)
            return shape_text(trace.shape) + f" ×{runs}" * (runs > 1) if runs else "never ran"

        by_layer = any(trace.layer is not None for trace in traces)
        layer: list[Column[Trace]] = [Column("layer", lambda trace: trace.layer, kind="name")] * by_layer
        columns: list[Column[Trace]] = [
            *(replace(each, only="table") for each in layer),
            Column("name", lambda trace: trace.name, kind="name", only="tsv" if by_layer else ""),
            Column("type", lambda trace: trace.output.op.type, TYPE, spare=True, only="tsv" if by_layer else ""),
            Column("dtype", lambda trace: trace.dtype, DTYPE, spare=True),
            Column("shape", lambda trace: shape_text(trace.shape), SHAPE, shown=shape),
            *_stats_columns(lambda trace: trace.stats),
            Column("dead", lambda trace: len(trace.dead_channels or ()) or None, "yellow", "number", only="table"),
            Column("runs", lambda trace: len(trace.runs), only="tsv"),
            *(replace(each, only="tsv") for each in layer),
        ]
        super().__init__(traces, columns, _trace_record)


class FirstBad(Traces):
    def __init__(self, trace: Trace | None, is_narrowed: bool = False) -> None:
        """`is_narrowed`: only some of the run's ops were searched."""
        super().__init__([trace] if trace else [])
        self._nothing = "None of the chosen ops" if is_narrowed else "No op"
        self.status = int(trace is not None)
        self.record = _first_bad_record

    def rows(self) -> Iterator[Sequence[str]]:
        yield from super().rows()
        for trace in self.items:
            notes.note("".join(text for text, _ in _headline(trace, trace.name)) + ".")

    def lines(self, screen: Screen) -> Iterator[Line]:
        if not self.items:
            yield [(f"{self._nothing} makes NaN or Inf in this run.", "green")]
        for trace in self.items:
            yield from screen.share_prefix([each.name for each in (trace, *trace.inputs)])
            yield _headline(trace, screen.short(trace.name))
            yield _described(trace)
            if trace.layer:
                yield [("in the layer ", "dim"), (printable(trace.layer), "")]
            if trace.weight:
                index = list(trace.index or ())
                yield from screen.wrapped(f"The weight {trace.weight} is stored so, first at {index}.")
            for each in trace.inputs:
                yield [("reads ", "dim"), (screen.short(each.name), "")]
                yield _described(each)


def _headline(trace: Trace, name: str) -> Line:
    when = ", in " + " within ".join(f"iteration {n}" for n in trace.turns[::-1]) if trace.turns else ""
    verb = "is fed" if trace.fed else "first makes" if trace.inputs else "holds"
    when += f", for the sample {printable(trace.sample)}" if trace.sample else ""
    assert trace.stats
    return [
        (name, "bold"),
        (f" ({printable(trace.output.op.type)}) {verb} ", ""),
        (alarms(trace.stats), BAD),
        (when, ""),
    ]


def _described(trace: Trace) -> Line:
    stats = trace.stats or Stats()
    single = [(f"  {number(stats.min)}", "")] if stats.finite == 1 else []
    return [(f"  {trace.dtype}", DTYPE), (f" {shape_text(trace.shape)}", SHAPE), *single, *stats_spans(stats)]


def cost_listing(profile: Profile | None, costs: Sequence[Cost], shown: int | None) -> Listing[Cost]:
    total = sum(cost.microseconds for cost in costs) or 1
    slowest = max((cost.microseconds for cost in costs), default=0) or 1
    columns: list[Column[Cost]] = [
        # Any unique ending names a scope, so its calls can be left out.
        Column("name", lambda cost: cost.name, kind="name", shown=lambda c: c.name if c.type else plain_name(c.name)),
        Column("type", lambda c: c.type, TYPE, shown=lambda c: "" if c.type == c.name else c.type, spare=True),
        numeric("time", lambda cost: round(cost.microseconds, 1), lambda cost: duration(cost.microseconds)),
        numeric("share", lambda c: round(c.microseconds / total, 4), lambda c: f"{c.microseconds / total:.0%}", "dim"),
        numeric("output", lambda cost: cost.bytes, lambda cost: size(cost.bytes)),
        numeric("calls", lambda cost: cost.calls, lambda cost: cost.calls if cost.calls > 1 else "", "dim"),
        Column("device", lambda cost: cost.device, only="tsv"),
        Column("", lambda cost: bar(cost.microseconds / slowest, 10), "blue", only="table"),
    ]
    footer = (
        f"A run takes {duration(profile.run_microseconds)}, and its ops {duration(total)} over all threads: "
        f"medians of {count(profile.runs, 'run')}. tfinspect itself adds {duration(profile.overhead_microseconds)}."
        if profile
        else f"These take {duration(total)} over all threads."
    )

    def record(cost: Cost) -> dict[str, object]:
        fields = {key: value for key, value in vars(cost).items() if key != "counts_for"}
        return fields | {"share": cost.microseconds / total}

    return Listing(costs[:shown], columns, record, footer=footer)
