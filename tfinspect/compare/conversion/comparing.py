"""The steps of the comparison: pair the ports, run both, pair the inner values, and judge each pair."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tfinspect import notes
from tfinspect.compare.conversion import measures, ports, trust
from tfinspect.compare.conversion.choosing import Chooser, Match
from tfinspect.compare.conversion.converted import Converted, Step, stored_types
from tfinspect.compare.conversion.leads import Leads
from tfinspect.compare.conversion.record import Conversion, Fall, Pair
from tfinspect.compare.conversion.running import Runs
from tfinspect.compare.interface import label
from tfinspect.errors import UsageError
from tfinspect.graph.calls import origin
from tfinspect.graph.needs import Needs
from tfinspect.model import Output
from tfinspect.run.opened import Opened
from tfinspect.run.request import Request
from tfinspect.signatures.ports import Port
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text
from tfinspect.tensors.tolerance import Tolerance, drift
from tfinspect.text import count, some

DEFAULT_SNR_DB = 80


class Standard(NamedTuple):
    """When a pair agrees. If the user gives both a ratio and a tolerance, to meet either will do."""

    min_snr: float | None
    tolerance: Tolerance

    def is_met(self, ours: Array, theirs: Array, snr_db: float) -> bool:
        has_tolerance = self.tolerance != Tolerance()
        if has_tolerance and not drift(ours, theirs, self.tolerance):
            return True
        if ours.dtype.kind in "iub" and theirs.dtype.kind in "iub":  # an index that is nearly right is wrong
            return not drift(ours, theirs, Tolerance())
        if self.min_snr is None:
            return not has_tolerance and snr_db >= DEFAULT_SNR_DB
        return snr_db >= self.min_snr


def compare(
    ours: Opened, converted: Converted, request: Request, standard: Standard, outputs_only: bool
) -> tuple[Conversion, list[Port]]:
    """The pairs, and the model's outputs that the conversion lacks."""
    ends, lost = _outputs(ours, converted)
    fetches = [port.output for port, _ in ends if port.output]
    runs = Runs(ours, converted, replace(request, fetches=fetches))
    returned = {other.name: port for port, other in ends}
    steps = _with_passed_inputs(converted.steps, list(returned))
    inner = [] if outputs_only else _inner(steps, returned)
    inputs = {other.name: port.output for port, other in runs.inputs if port.output}
    leads = Leads(runs.live_values() if inner else [], inner, inputs)
    values, theirs = runs.ours(fetches, leads.ours), runs.theirs([*returned, *leads.theirs])

    chooser = Chooser(leads.candidates, values, converted.may_be_channels_first)
    matches = {name: _of_output(chooser, port, values, theirs.get(name)) for name, port in returned.items()}
    matches |= leads.matches(chooser, theirs)
    sound = trust.sound_db(converted.stored_types | stored_types(ours))
    for name in trust.contradicted(steps, {n: each.snr_db for n, each in matches.items()}, returned, sound):
        del matches[name]
    pairs = {
        step.name: _pair(ours, step, match, values[match.output], returned.get(step.name), standard)
        for step in steps
        if (match := matches.get(step.name))
    }
    fall = None
    if not all(pairs[name].agrees for name in returned):
        ratios = {name: pair.snr_db for name, pair in pairs.items()}
        name, before = trust.greatest_fall(steps, ratios, [n for n, pair in pairs.items() if not pair.agrees], sound)
        layers = _layers_before(ours, matches[name].output, {match.output for match in matches.values()})
        fall = Fall(pairs[name], before, trust.is_break(before, ratios[name], sound), layers)
    unpaired = sum(step.name not in pairs for step in inner)
    if not outputs_only:
        notes.note(f"Paired {count(len(pairs), 'value')}. {unpaired:,} of the conversion's found no sure partner.")
    return Conversion(_once_each(list(pairs.values())), unpaired, fall), lost


def _outputs(ours: Opened, converted: Converted) -> tuple[list[tuple[Port, Port]], list[Port]]:
    """The paired outputs, and those of a signature that have no partner."""
    own, theirs = ours.ports(), converted.ports.outputs
    listed = [port for port in own.outputs if port.output]
    for port in theirs if own.signature is None else ():  # a graph's outputs are guesses, and the converter was told
        output = ours.stored.output(port.key or port.name)
        if output and output.exists and output not in (each.output for each in listed):
            listed.append(Port(None, output.name, output.dtype, output.shape, output))
    ends = ports.paired(listed, theirs, converted.may_be_channels_first)
    if not ends:
        raise UsageError(
            f"The models have no output in common: one returns {some(map(label, listed))}, and the other "
            f"{some(map(label, theirs))}. Give the model that it was converted from."
        )
    lost = [port for port in listed if port not in (a for a, _ in ends)]
    extra = [port for port in theirs if port not in (b for _, b in ends)]
    if skipped := [label(port) for port in (*(lost if own.signature is None else ()), *extra)]:
        notes.note(f"Only one of the two returns {some(skipped)}, which is not compared.")
    return ends, lost if own.signature else []


def _with_passed_inputs(steps: list[Step], returned: Sequence[str]) -> list[Step]:
    """An output that is an input or a weight is made by no step."""
    made = {step.name for step in steps}
    return [*steps, *(Step(name, [name], []) for name in returned if name not in made)]


def _inner(steps: Sequence[Step], returned: Mapping[str, Port]) -> list[Step]:
    """The steps that another reads, but for the outputs and the quantized forms from which those are only cast."""
    read = {name for step in steps for name in step.reads}
    cast = {name for step in steps if step.is_cast and step.name in returned for name in step.reads}
    return [step for step in steps if step.name in read and step.name not in returned and step.name not in cast]


def _of_output(chooser: Chooser, port: Port, values: Mapping[Output, Array], theirs: Array | None) -> Match:
    if port.output not in values or theirs is None:
        raise UsageError(f"The output {label(port)} has no array to compare. Extract a model without it.")
    assert port.output
    if theirs.shape == values[port.output].shape:  # a caller would take it as it is, so no other layout counts
        return Match(port.output, theirs, measures.snr_db(values[port.output], theirs))
    if found := chooser.closest(theirs, [port.output], surely_shaped=True):
        notes.note(f"The conversion returns {label(port)} as {shape_text(theirs.shape)}. It is compared rearranged.")
    return found or Match(port.output, theirs, -math.inf)


def _pair(opened: Opened, step: Step, match: Match, ours: Array, port: Port | None, standard: Standard) -> Pair:
    output, theirs = match.output, match.theirs
    layer = opened.layers.of(output.op) or opened.layers.of(origin(output).op)
    if ours.shape == theirs.shape:
        agrees, remark = standard.is_met(ours, theirs, match.snr_db), measures.remark(ours, theirs, step.grid)
        error, cosine = measures.error_and_cosine(ours, theirs)
    else:
        agrees, error, cosine = False, math.inf, None
        remark = f"{shape_text(theirs.shape)} for {shape_text(ours.shape)}"
    return Pair(
        name=output.name,
        other=step.name,
        layer=layer.name if layer else None,
        output=label(port) if port else None,
        agrees=agrees,
        snr_db=match.snr_db,
        max_error=error,
        cosine=cosine,
        step=max(step.grid.quantization.scale) if step.grid else None,
        remark=remark,
        arrays=(ours, theirs),
    )


def _layers_before(opened: Opened, output: Output, paired: set[Output]) -> list[str]:
    """The layers that compute a value from the paired ones before it, in the order of the data."""
    ops = Needs([output], paired - {output}, effects=False).ops
    outputs = {each.op for each in paired} - {output.op}
    own = opened.layers.of(origin(output).op)
    return [
        layer.name
        for layer in opened.layers.all
        if layer is own or any(each.op in ops and each.op not in outputs for each in layer.outputs)
    ]


def _once_each(pairs: Sequence[Pair]) -> list[Pair]:
    """A conversion may hold a value in several layouts. One stands for those that are as close as it is."""
    seen: dict[tuple[str, str | None, float], Pair] = {}
    for pair in pairs:
        seen.setdefault((pair.name, pair.output, round(pair.snr_db, 1)), pair)
    return list(seen.values())
