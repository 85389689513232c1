"""From a `Request` to a `Job`: the feeds that are given, those that are filled, and a message for those missing."""

import math
import os
from collections.abc import Container, Mapping, Sequence
from functools import cache

from tfinspect.backends.options import FeedOptions
from tfinspect.backends.request import Demand, Fed, Job, Request
from tfinspect.base import notes
from tfinspect.base.errors import MissingFeedsError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, count, printable, some
from tfinspect.feeds import composites
from tfinspect.feeds.generate import is_generated
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import FeedText, Reading, Slot
from tfinspect.graph import ports
from tfinspect.graph.features import features_of
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.model import Operation, Output
from tfinspect.names.lookup import Names
from tfinspect.run.opened import Opened
from tfinspect.run.random_indices import note_poor_random
from tfinspect.run.real_numbers import quantization_of, stored_feed
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, checked_shape, merged, shape_text


def input_name(names: Names, output: Output) -> str:
    """The shortest unambiguous name of an input."""
    for key, spec in names.signature.inputs.items() if names.signature else ():
        if names.stored.output(spec.name) == output and names.stored.graph.find(key) in (None, output.op):
            return key
    clashes = names.signature and output.op.name in names.signature.inputs
    return output.name if output.index or clashes else output.op.name


def slot_for(names: Names, output: Output, asked: Shape = None) -> Slot:
    """What a value must be to feed an output. `asked` is the shape that the user gave for it."""
    stored = names.stored
    is_input = output.op.type.startswith("Placeholder")
    shape = stored.stored_shape(output) if is_input else output.shape
    if is_input and "shape" in output.op.attrs and shape is not None and output.op.attrs["shape"]:
        shape = output.op.attrs["shape"]  # a stale `_output_shapes` must not refuse a value
    for spec in names.signature.inputs.values() if names.signature and shape is None else ():
        shape = merged(shape, spec.shape if stored.output(spec.name) == output else None)
    if stored.is_resizable and shape and asked and len(shape) == len(asked):
        shape = tuple(own if size is None else size for own, size in zip(shape, asked, strict=True))
    features, metadata = cache(lambda: features_of(output)), stored.metadata_of(output)
    return Slot(input_name(names, output), _dtype(output), shape, asked, features, quantization_of(output), metadata)


def _dtype(output: Output) -> DType:
    declared = output.op.attrs.get("T") if output.dtype is None else None
    return (output.dtype or (declared if isinstance(declared, DType) else dtypes.FLOAT32)).base


def read_feeds(
    opened: Opened,
    given: Mapping[Output, object],
    options: FeedOptions,
    lasting: Mapping[Output, Fed] | None = None,
    running: Container[Operation] | None = None,
) -> dict[Output, Fed]:
    """An array for each feed. Generated parts of a sparse or ragged input fit its other parts, `lasting` ones too.

    `running` holds the ops that will read the feeds, where that is known.
    """
    names = opened.names
    reading = reading_of(options)

    def slot_of(output: Output) -> Slot:
        asked = options["shapes"].get(output)
        return slot_for(names, output, None if asked is None else checked_shape(asked))

    def read(output: Output, value: object) -> Fed:
        if isinstance(value, Fed):
            return value
        slot = slot_of(output)
        value = FeedText(f"@{os.fspath(value)}") if isinstance(value, os.PathLike) else value
        return Fed(stored_feed(output, slot, options, lambda each: array_for(value, each, reading)), slot.dtype)

    fills = {output: kind for output, value in given.items() if (kind := _fill_kind(output, value))}
    feeds = {output: read(output, value) for output, value in given.items() if output not in fills}
    settled = {output: fed.array for output, fed in {**(lasting or {}), **feeds}.items() if output not in fills}
    drawn = [output for output, kind in fills.items() if kind == "random"]
    for whole in opened.backend.composites(fills) if fills else ():
        values = {"sparse": whole.parts[1:2], "ragged": whole.parts[:1]}.get(whole.kind, ())
        drawn = [output for output in drawn if output in values or output not in whole.parts]
        parts = [composites.Part(slot_of(each), settled.get(each), fills.get(each)) for each in whole.parts]
        made = zip(whole.parts, composites.filled(whole.kind, whole.shape, parts, reading), strict=True)
        feeds |= {output: Fed(array, _dtype(output)) for output, array in made if array is not None}
    feeds = {output: feeds.get(output) or read(output, value) for output, value in given.items()}
    for output in drawn:
        note_poor_random(input_name(names, output), output, feeds, running)
    return feeds


def _fill_kind(output: Output, value: object) -> str | None:
    """zeros, ones, random or a range, if that is what a feed asks for."""
    text = value.text if isinstance(value, FeedText) else value if _dtype(output).kind != "S" else None
    return text if isinstance(text, str) and is_generated(text, _dtype(output)) else None


def reading_of(options: FeedOptions) -> Reading:
    mean, std = _per_channel(options["pixel_mean"], "pixel_mean"), _per_channel(options["pixel_std"], "pixel_std")
    pictures = mean, std, options["channels"], options["resize"], options["resizer"]
    return Reading(options["seed"], _pixel_range(options["pixel_range"]), options["decimal"], *pictures)


def _per_channel(given: Sequence[float] | float | str | None, keyword: str) -> list[float]:
    try:
        listed = [] if given is None else given.split(",") if isinstance(given, str) else given
        numbers = [float(listed)] if isinstance(listed, int | float) else list(map(float, listed))
    except (ValueError, TypeError):
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)) or (keyword == "pixel_std" and 0 in numbers):
        example = spelled().option(keyword, "0.5,0.4,0.4")
        raise UsageError(
            f"{brief(repr(given))} is no {keyword[6:]}. Write one number, or one for each channel: {example}"
        )
    return numbers


def _pixel_range(given: tuple[float, float] | str | None) -> tuple[float, float] | None:
    if given is None:
        return None
    try:
        low, high = map(float, given.split(",") if isinstance(given, str) else given)
    except (ValueError, TypeError):
        low = high = math.nan
    if not math.isfinite(high - low) or low >= high:
        example = spelled().option("pixel_range", "-1,1")
        raise UsageError(f"{brief(repr(given))} is not a pixel range. Write a low and a high number: {example}")
    return low, high


def gather(opened: Opened, request: Request) -> Job:
    """What a request needs, with a value for each input that it reads."""
    names, options, given = opened.names, request.options, dict(request.feeds)
    demand = opened.backend.demand(request.fetches, given, options["allow"])
    if wanted := _open_inputs(names, demand, bool(options["fill"])):
        if not options["fill"]:
            raise _missing([slot_for(names, output) for output in wanted])
        given |= dict.fromkeys(wanted, FeedText(options["fill"]))
        demand = opened.backend.demand(request.fetches, given, options["allow"])
    feeds = read_feeds(opened, given, options, running=demand.ops)
    fresh = [output for output, value in request.feeds.items() if not isinstance(value, Fed)]
    if unused := [input_name(names, output) for output in fresh if output not in demand.used_feeds]:
        notes.note(f"This run does not read {some(unused)}.")
    if idle := [input_name(names, output) for output in options["shapes"] if output not in given]:
        notes.note(f"{spelled().name('shapes')} has no effect on {some(idle)}, which this run neither feeds nor fills.")
    return Job(request, demand, {output: feeds[output] for output in demand.used_feeds})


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
    lines = [f"  {printable(s.name):<{width}}  {s.dtype} {shape_text(s.shape)}" for s in slots]
    names = [slot.name for slot in slots]
    return MissingFeedsError(f"This run needs a feed for {count(len(slots), 'input')}:", *lines, names=names)
