"""What `info`, `types`, `functions` and `summary` report about a model as a whole."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from tfinspect.api.records import Function, Info, LayerRow, OutputShape, Summary, TypeCount
from tfinspect.base import notes
from tfinspect.base.arguments import Texts
from tfinspect.base.errors import LimitError
from tfinspect.graph.calls import is_arg, place
from tfinspect.graph.modules import in_module
from tfinspect.graph.ports import Ports
from tfinspect.graph.weights import weights_among
from tfinspect.model import Operation, Output
from tfinspect.names import selection
from tfinspect.run.opened import Opened
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape

if TYPE_CHECKING:
    from tfinspect.layers.layer import Layer


def kind_of(opened: Opened) -> str:
    return opened.stored.shown_kind or opened.stored.kind


def parameters_of(opened: Opened) -> int:
    """In a checkpoint without a graph, every variable counts."""
    if opened.stored.kind == "checkpoint":
        return sum(weight.parameters for weight in weights_among(opened.stored.graph.operations))
    return opened.parameters()


def info(opened: Opened) -> Info:
    from tfinspect.backends.findings import Finding
    from tfinspect.check.checker import problems

    stored = opened.stored
    try:
        parameters, ports = parameters_of(opened), opened.ports()
        found = [] if stored.kind == "checkpoint" else problems(opened)
    except LimitError as error:
        parameters, ports, found = None, Ports(None, [], []), [Finding("unreadable", None, str(error))]
    return Info(
        kind=kind_of(opened),
        path=str(stored.source or stored.path),
        encoding=stored.encoding,
        bytes=stored.size,
        tensorflow_version=stored.tensorflow_version,
        producer=stored.producer,
        tags=list(stored.tags),
        tag_sets=list(map(list, stored.tag_sets)),
        signatures=list(stored.signatures),
        signature=opened.signature,
        ops=stored.op_counts().total(),
        functions=len(stored.function_names),
        parameters=parameters,
        checkpoint=stored.checkpoint_name,
        assets=sorted({path.name for path in stored.assets.values()}),
        ports=ports,
        problems=found,
        platforms=list(stored.platforms),
        title=stored.title,
        producer_title=stored.producer_title,
        facts=stored.facts(),
    )


def types(opened: Opened, wanted: Sequence[Operation | Output]) -> list[TypeCount]:
    stored, inner = opened.stored, set()
    if wanted or opened.chosen:
        ops = selection.covered(opened.names, wanted=wanted)
        counts = Counter({place(op): op.type for op in ops if not is_arg(op)}.values())
        inner = {op.type for op in ops if in_module(op)}
    else:
        counts = stored.op_counts()
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [TypeCount(type, total, type in inner or stored.is_registered(type)) for type, total in ordered]


def functions(opened: Opened, patterns: Texts, regex: bool) -> list[Function]:
    stored, matches = opened.stored, selection.matcher(tuple(patterns), regex)
    bodies = {name: body for name in stored.function_names if (body := stored.function_body(name))}
    callers: dict[str, list[str]] = {}
    for holder in (stored.graph.body, *bodies.values()):
        prefix = f"{holder.function}/" if holder.function else ""
        for position, calls in holder.calls.items():
            for call in calls:
                callers.setdefault(call.function, []).append(prefix + holder.names[position])
    if not bodies:
        notes.note("The model has no functions.")
    return [
        Function(
            name,
            {body.names[number]: cast(DType | None, body.attrs(number)["T"]) for number in range(body.num_args)},
            body.result_types,
            len(body.names) - body.num_args,
            callers.get(name, []),
        )
        for name, body in bodies.items()
        if matches(name)
    ]


def summary(
    opened: Opened,
    layers: "Sequence[Layer]",
    given: Mapping[Output, Shape],
    spent: Mapping[str, float] | None,
    memory: bool,
) -> Summary:
    """`given` has the shapes of some inputs, and `spent` the microseconds of each op, if they were timed."""
    backend, inputs = opened.backend, {port.output: port.shape for port in opened.ports().inputs if port.output}
    single = shapes = backend.shapes(given=given)
    note_rejected(opened, shapes.failures, 1)
    stated = {**inputs, **given}
    if batched := {output: (1, *shape[1:]) for output, shape in stated.items() if shape and shape[0] is None}:
        ops = list(dict.fromkeys([*(each.op for each in stated if each.op not in opened.layers), *opened.layers.ops]))
        single = backend.infer(opened.stored.graph, {**given, **batched}, ops)

    live: Mapping[Operation, int | None] = {}
    if memory:
        from tfinspect.layers.memory import live_bytes

        ports = [[port.output for port in side if port.output] for side in opened.ports()[1:]]
        live = live_bytes(opened.layers.ops, ports, single.of, opened.stored.is_conversion)

    def row(layer: "Layer") -> LayerRow:
        outputs = [OutputShape(each.name, each.dtype and each.dtype.base, shapes.of(each)) for each in layer.outputs]
        macs = [backend.macs(op, single.of) for op in layer.ops]
        time = None if spent is None else sum(spent.get(op.name, 0) for op in layer.ops)
        total = None if None in macs else sum(filter(None, macs))
        sizes = [live[op] for op in layer.ops if op in live]
        most = None if None in sizes or not memory else max(filter(None, sizes), default=0)
        return LayerRow(layer.name, layer.kind, outputs, layer.parameters, total, time, layer.fused, most)

    return Summary(map(row, layers))


def note_rejected(opened: Opened, failures: Mapping[Operation, str], most: int) -> None:
    """Note the first ops at which shape inference failed."""
    for op, complaint in list(failures.items())[:most]:
        notes.note(f"{opened.backend.runtime} rejects {op.name}, so the shapes after it are unknown: {complaint}.")
