"""The feeds of one run: those given, those filled, and a message for those that are missing."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from tfinspect import notes
from tfinspect.errors import MissingFeedsError, UsageError
from tfinspect.feeds.generate import KINDS
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import Reading, Slot, Text
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.model import Output
from tfinspect.names.lookup import Names
from tfinspect.rewrite.demand import Demand
from tfinspect.run.runner import Fed, Runner
from tfinspect.signatures import ports
from tfinspect.signatures.features import features_of
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, merged, shape_text
from tfinspect.text import count, printable, some


@dataclass
class Inputs:
    given: Mapping[Output, object] = field(default_factory=dict)  # a Fed is ready, and a run may leave it unused
    shapes: Mapping[Output, Shape] = field(default_factory=dict)
    fill: str | None = None
    reading: Reading = field(default_factory=Reading)


def label(names: Names, output: Output) -> str:
    """The shortest sure way to name an input."""
    for key, spec in names.signature.inputs.items() if names.signature else ():
        if names.stored.output(spec.name) == output and names.stored.graph.find(key) in (None, output.op):
            return key
    clashes = names.signature and output.op.name in names.signature.inputs
    return output.name if output.index or clashes else output.op.name


def slot_for(names: Names, output: Output, asked: Shape = None) -> Slot:
    stored = names.stored
    is_input = output.op.type.startswith("Placeholder")
    shape = ports.stored_shape(output, stored.producer) if is_input else output.shape
    if is_input and "shape" in output.op.attrs and shape is not None and output.op.attrs["shape"]:
        shape = output.op.attrs["shape"]  # a stale `_output_shapes` must not refuse a value
    for spec in names.signature.inputs.values() if names.signature and shape is None else ():
        shape = merged(shape, spec.shape if stored.output(spec.name) == output else None)
    return Slot(label(names, output), _dtype(output), shape, asked, cache(lambda: features_of(output)))


def _dtype(output: Output) -> DType:
    declared = output.op.attrs.get("T") if output.dtype is None else None
    return (output.dtype or (declared if isinstance(declared, DType) else dtypes.FLOAT32)).base


def ready(names: Names, output: Output, value: object, asked: Shape, reading: Reading) -> Fed:
    if isinstance(value, Fed):
        return value
    slot = slot_for(names, output, asked)
    value = Text(f"@{os.fspath(value)}") if isinstance(value, os.PathLike) else value
    return Fed(array_for(value, slot, reading), slot.dtype)


def gather(
    names: Names, runner: Runner, targets: Sequence[Output], inputs: Inputs, allow: Collection[str]
) -> tuple[Demand, dict[Output, Fed]]:
    """What a run of `targets` needs, with a value for each input that it reads."""
    if inputs.fill not in (None, *KINDS):
        raise UsageError(f"'{inputs.fill}' is no way to fill an input. Use zeros, ones or random.")
    given = dict(inputs.given)
    demand = runner.demand(targets, given, allow)
    if wanted := _open_inputs(names, demand, bool(inputs.fill)):
        if not inputs.fill:
            raise _missing([slot_for(names, output) for output in wanted])
        given |= dict.fromkeys(wanted, Text(inputs.fill))
        demand = runner.demand(targets, given, allow)
    feeds = {output: ready(names, output, v, inputs.shapes.get(output), inputs.reading) for output, v in given.items()}
    typed = [output for output, value in inputs.given.items() if not isinstance(value, Fed)]
    if unused := [label(names, output) for output in typed if output not in demand.used_feeds]:
        notes.note(f"This run does not read {some(unused)}.")
    if idle := [label(names, output) for output in inputs.shapes if output not in given]:
        notes.note(f"--shape has no effect on {some(idle)}, which this run neither feeds nor fills.")
    return demand, {output: feeds[output] for output in demand.used_feeds}


def _open_inputs(names: Names, demand: Demand, filling: bool) -> list[Output]:
    """The inputs that lack a value. A signature's input stands for the placeholders upstream of it."""
    cuts = []
    for key, spec in names.signature.inputs.items() if names.signature and demand.missing else ():
        output = names.stored.output(spec.name)
        if output and output.op in demand.ops and output.op.type not in PLACEHOLDERS:
            upstream = Needs([output], demand.fed)
            if any(value.op in upstream for value in demand.missing) or (filling and key.endswith(".dense_shape")):
                cuts.append(output)
    if filling:
        pipelines = [op for op in demand.ops if op.type.startswith(ports.PIPELINES) and op.graph.caller is None]
        cuts += [value for op in pipelines for value in op.outputs if value.consumers and value not in demand.fed]
    if not cuts:
        return demand.missing
    needs = Needs(demand.targets, {*demand.fed, *cuts})
    return [v for v in cuts if v in needs.fed] + [v for v in demand.missing if v.op in needs or v.op not in demand.main]


def _missing(slots: list[Slot]) -> MissingFeedsError:
    width = max(len(printable(slot.name)) for slot in slots)
    lines = [f"\n  {printable(s.name):<{width}}  {s.dtype} {shape_text(s.shape)}" for s in slots]
    flags = [word for slot in slots for word in ("-f", f"{slot.name}=zeros")]
    return MissingFeedsError(f"This run needs a feed for {count(len(slots), 'input')}:{''.join(lines)}", flags)
