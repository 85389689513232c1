"""The HTML view of each record. It shows what is known already: it starts no TensorFlow, and runs nothing."""

from collections.abc import Iterator
from functools import singledispatch

from tfinspect.api.model import Model
from tfinspect.api.records import Info, Summary
from tfinspect.base import notes
from tfinspect.base.errors import Error
from tfinspect.base.text import count
from tfinspect.base.viewable import viewing
from tfinspect.compare.results import Change, ChangeList
from tfinspect.data.score import Score
from tfinspect.layers.layer import Layer, LayerList
from tfinspect.layers.sketch import Sketch
from tfinspect.model import Operation, OperationList
from tfinspect.render.notebook import markup
from tfinspect.render.notebook.figures import picture_figure, sketch_figure, tensor_figure
from tfinspect.render.notebook.headlines import headline
from tfinspect.render.notebook.markup import Page
from tfinspect.render.report import Listing
from tfinspect.render.reports.changes import Changes
from tfinspect.render.reports.layers import LayerDetail, summary_listing
from tfinspect.render.reports.model_facts import InfoReport
from tfinspect.render.reports.ops import OpDetail, op_listing
from tfinspect.render.reports.scores import ScoreReport
from tfinspect.render.reports.statistics import FirstBad, Traces, cost_listing
from tfinspect.render.reports.values import Look, Values
from tfinspect.render.screen import TYPE, Column
from tfinspect.run.evaluation import Value, ValueList
from tfinspect.run.profiling import CostList, Profile
from tfinspect.run.tracing import Trace, TraceList

_MOST_OPS = 30_000  # of a model whose view is its info
_MOST_VALUES = 12
_ENOUGH = 200_000  # characters of HTML, after which no further value is shown
_SLICE = "[{}]"
_STORED_SHAPES = "Only the shapes that the file states are shown. After model.shapes(), views have the inferred ones."
_LAYER_COLUMNS: list[Column[Layer]] = [
    Column("layer", lambda layer: layer.name, kind="name"),
    Column("kind", lambda layer: layer.kind, TYPE),
    Column("ops", lambda layer: f"{len(layer.ops):,}", kind="number"),
    Column("params", lambda layer: f"{layer.parameters:,}" if layer.parameters else "", kind="number"),
]


def html_of(record: object) -> str:
    """An error, such as that of a file that was replaced meanwhile, is shown in the view's place."""
    with viewing() as view, notes.listening(notes.Silent()):
        try:
            parts = list(_parts(record))
        except Error as error:
            parts = [markup.paragraph(repr(record), "bold"), markup.paragraph(str(error), "red")]
    return markup.frame([*parts, markup.paragraph(_STORED_SHAPES if view.used_stored_shapes else "")])


@singledispatch
def _parts(record: object) -> Iterator[str]:
    raise NotImplementedError(type(record))


def _title(record: object) -> str:
    return markup.paragraph(headline(record), "bold")


@_parts.register
def _score(score: Score) -> Iterator[str]:
    yield markup.lines(ScoreReport(score, None).lines(Page()))
    for miss in score.worst[:_MOST_VALUES]:
        if figure := miss.path and picture_figure(miss.path):
            yield markup.section([figure, markup.paragraph(f"{miss.sample}: {miss.truth}, taken for {miss.predicted}")])


@_parts.register
def _model(model: Model) -> Iterator[str]:
    if (ops := sum(row.count for row in model.types())) <= _MOST_OPS:
        yield from _info(model.info())
        return
    yield markup.paragraph(model.file, "bold")
    yield markup.paragraph(f"{model.title}, {count(ops, 'op')}", "")
    yield markup.paragraph(
        "model.info() has its inputs, outputs and problems, which take a while to find at this size."
    )


@_parts.register
def _info(info: Info) -> Iterator[str]:
    yield markup.lines(InfoReport(info).lines(Page()))


@_parts.register
def _operation(op: Operation) -> Iterator[str]:
    yield markup.lines(OpDetail(op).lines(Page()))


@_parts.register
def _operations(ops: OperationList) -> Iterator[str]:
    yield markup.table(op_listing(ops, long=False), _SLICE) if ops else _title(ops)


@_parts.register
def _layer(layer: Layer) -> Iterator[str]:
    yield markup.lines(LayerDetail(layer).lines(Page()))


@_parts.register
def _layers(layers: LayerList) -> Iterator[str]:
    listing = Listing(layers, _LAYER_COLUMNS, lambda layer: layer.name, footer=count(len(layers), "layer"))
    yield markup.table(listing, _SLICE)


@_parts.register
def _summary(summary: Summary) -> Iterator[str]:
    yield markup.table(summary_listing(summary), _SLICE)


@_parts.register
def _value(value: Value) -> Iterator[str]:
    yield markup.lines(Values([value], Look()).lines(Page()))
    if value.array is not None:
        yield tensor_figure(value.array)


@_parts.register
def _values(values: ValueList) -> Iterator[str]:
    if len(values) != 1:
        yield _title(values)
    used = 0
    for shown, value in enumerate(values):
        if shown == _MOST_VALUES or used > _ENOUGH:
            rest = count(len(values) - shown, "more value")
            yield markup.paragraph(f"⋮ {rest}; [{shown}:] shows the next", "bold dim")
            return
        yield (part := markup.section(_value(value)))
        used += len(part)


@_parts.register
def _trace(trace: Trace) -> Iterator[str]:
    is_first_bad = trace.inputs or trace.weight
    yield markup.lines(FirstBad(trace).lines(Page())) if is_first_bad else markup.table(Traces([trace]))
    if trace.arrays:
        yield tensor_figure(trace.arrays[-1])


@_parts.register
def _traces(traces: TraceList) -> Iterator[str]:
    yield _title(traces)
    yield markup.table(Traces(traces), _SLICE)


@_parts.register
def _profile(profile: Profile) -> Iterator[str]:
    yield markup.table(cost_listing(profile, profile.ops, None), '.by("op")' + _SLICE)


@_parts.register
def _costs(costs: CostList) -> Iterator[str]:
    yield markup.table(cost_listing(None, costs, None), _SLICE) if costs else _title(costs)


@_parts.register
def _change(change: Change) -> Iterator[str]:
    yield markup.table(Changes([change]))


@_parts.register
def _changes(changes: ChangeList) -> Iterator[str]:
    if changes:
        yield _title(changes)
    yield markup.table(Changes(changes), _SLICE)


@_parts.register
def _sketch(sketch: Sketch) -> Iterator[str]:
    return sketch_figure(sketch)
