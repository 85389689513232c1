"""One line about a record: its `repr`, and the title of its view. A line names no more than a few of its items."""

from collections import Counter
from collections.abc import Sequence
from functools import singledispatch

from tfinspect.api.records import Info, Summary
from tfinspect.base.text import brief, count
from tfinspect.compare.results import Change, ChangeList
from tfinspect.data.score import Score
from tfinspect.layers.layer import Layer, LayerList
from tfinspect.layers.sketch import Sketch
from tfinspect.model import OperationList
from tfinspect.render.numbers import alarms, duration, number
from tfinspect.run.evaluation import Value, ValueList
from tfinspect.run.profiling import CostList, Profile
from tfinspect.run.tracing import Trace, TraceList
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.stats import Stats

_LONGEST = 200
_LONGEST_NAME = 48


def repr_of(record: object) -> str:
    return f"<{type(record).__name__} {headline(record)}>"


def headline(record: object) -> str:
    return brief(brief(_about(record), _LONGEST), _LONGEST)  # spelling out controls lengthens it


@singledispatch
def _about(record: object) -> str:
    raise NotImplementedError(type(record))


@_about.register
def _score(score: Score) -> str:
    figure = f"mean absolute error {score.mae:.4g}" if score.accuracy is None else f"accuracy {score.accuracy:.2%}"
    return f"{figure} over {count(score.samples, 'sample')}"


@_about.register
def _info(info: Info) -> str:
    problems = f", {count(len(info.problems), 'problem')}" if info.problems else ""
    return f"{_name(info.path)} {info.kind}, {count(info.ops, 'op')}{problems}"


@_about.register
def _value(value: Value) -> str:
    lead = f"{_name(value.key or value.name)} {value.dtype}"
    if value.array is None:
        return f"{lead}, {value.handle or 'never ran'}"
    if value.array.size == 1 and value.array.dtype.kind in "biuO":
        content = " " + brief(repr(value.array.item()), 40)
    else:
        content = _range(value.stats, value.array.dtype.kind == "c")
    runs = len(value.iterations or ())
    last = f", the last of {'over ' * value.capped}{runs:,}" if runs > 1 or value.capped else ""
    return f"{lead} {shape_text(value.array.shape)}{content}{last}"


@_about.register
def _values(values: ValueList) -> str:
    return _named("value", [value.key or value.name for value in values])


@_about.register
def _operations(ops: OperationList) -> str:
    return _named("op", [op.name for op in ops])


@_about.register
def _layer(layer: Layer) -> str:
    return f"{_name(layer.name)} {layer.kind}, {count(len(layer.ops), 'op')}, {count(layer.parameters, 'parameter')}"


@_about.register
def _layers(layers: LayerList) -> str:
    return _named("layer", [layer.name for layer in layers])


@_about.register
def _summary(summary: Summary) -> str:
    macs = "" if summary.macs is None else f", {count(summary.macs, 'MAC')}"
    time = "" if summary.microseconds is None else f", {duration(summary.microseconds)}"
    return f"{count(len(summary), 'layer')}, {count(summary.parameters, 'parameter')}{macs}{time}"


@_about.register
def _trace(trace: Trace) -> str:
    lead = f"{_name(trace.name)} {trace.dtype}"
    if not trace.runs:
        return f"{lead}, never ran"
    over = f", over {len(trace.runs):,} runs" if len(trace.runs) > 1 else ""
    return f"{lead} {shape_text(trace.shape)}{_range(trace.stats, trace.dtype.kind == 'c')}{over}"


@_about.register
def _traces(traces: TraceList) -> str:
    bad = [trace for trace in traces if trace.stats and (trace.stats.nan or trace.stats.inf)]
    verdict = f"{len(bad):,} with NaN or Inf, from {_name(bad[0].name)}" if bad else "none with NaN or Inf"
    return count(len(traces), "output") + (f", {verdict}" if traces else "")


@_about.register
def _profile(profile: Profile) -> str:
    slowest = f", the slowest {_name(profile.ops[0].name)}" if profile.ops else ""
    return f"{duration(profile.run_microseconds)} a run, {count(len(profile.ops), 'op')}{slowest}"


@_about.register
def _costs(costs: CostList) -> str:
    return _named("row", [cost.name for cost in costs])


@_about.register
def _change(change: Change) -> str:
    return f"{change.kind} {_name(change.name)} {change.change}" + (f": {change.detail}" if change.detail else "")


@_about.register
def _changes(changes: ChangeList) -> str:
    kinds = Counter(change.kind for change in changes)
    listed = ", ".join(count(total, kind) for kind, total in kinds.items())
    first = next((f" from {_name(change.name)} on" for change in changes if change.kind == "value"), "")
    return f"{count(len(changes), 'difference')}: {listed}{first}" if changes else "no differences"


@_about.register
def _sketch(sketch: Sketch) -> str:
    around = f", around {_name(sketch.focus.name)}" if sketch.focus else ""
    return f"{count(len(sketch.boxes), 'node')}, {count(len(sketch.arrows), 'edge')}{around}"


def _name(name: str) -> str:
    """Quoted. A long name keeps its end, which is what tells it from its neighbours."""
    if len(name) > _LONGEST_NAME:
        end = name[1 - _LONGEST_NAME :]
        name = "…" + end[max(end.find("/"), 0) :]
    return repr(name)


def _named(noun: str, names: Sequence[str]) -> str:
    shown = map(_name, names) if len(names) <= 2 else (_name(names[0]), "…", _name(names[-1]))
    return count(len(names), noun) + (": " + ", ".join(shown) if names else "")


def _range(stats: Stats | None, of_magnitudes: bool) -> str:
    """The range of the finite values, and how many are not."""
    if stats is None:
        return ""
    ends = number(stats.min) if stats.min == stats.max else f"{number(stats.min)} … {number(stats.max)}"
    finite = f" {'magnitude ' * of_magnitudes}{ends}" if ends else ""
    return finite + (f", {alarms(stats)}" if alarms(stats) else "")
