"""Comparing the values that two models compute: match the ports, match the inner values, and measure each pair."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

import numpy as np

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.compare.conversion import noise
from tfinspect.compare.conversion.candidates import ConvertedValue, narrow_types, steps_of
from tfinspect.compare.conversion.matching import InnerMatcher, arrangements
from tfinspect.compare.conversion.weights import have_other_weights
from tfinspect.compare.elementwise import measure, with_top_class
from tfinspect.compare.measures import Errors, Standard
from tfinspect.compare.results import Conversion, Fall, Pair
from tfinspect.compare.runs import Runs
from tfinspect.compare.stages import Stages, can_be_staged, in_stages, stages_for
from tfinspect.compare.structure.by_name import WEIGHTS, Side
from tfinspect.graph.calls import origin
from tfinspect.graph.control_flow import is_gated
from tfinspect.graph.needs import Needs
from tfinspect.graph.order import dependency_order, prerequisites
from tfinspect.model import Output
from tfinspect.process.shared import shared_memory
from tfinspect.run.evaluation import Value
from tfinspect.run.real_numbers import quantization_of
from tfinspect.run.tracing import observable, watching
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text

_NOTABLY_CLIPPED = 0.05
_Matched = tuple[Output, Output, str | None]  # our tensor and theirs, with its key if the model returns it


class Comparator:
    """Makes a `Pair` of each two matching tensors. With `keeps_arrays`, a pair that differs holds both arrays."""

    def __init__(self, runs: Runs, standard: Standard, keeps_arrays: bool) -> None:
        self._runs, self._standard, self._keeps_arrays = runs, standard, keeps_arrays

    def outputs(self) -> list[Pair]:
        """The outputs alone. No inner tensor is fetched, so each model runs as `eval` runs it."""
        return list(self._pairs(self.returned()))

    def op_by_op(self) -> list[Pair]:
        """The outputs of all matching ops, in dependency order. Neither model may be a conversion."""
        runs, plain = self._runs, Side((), loose=True)
        returned: dict[Output, list[_Matched]] = {}
        for each in self.returned() if runs.outputs else ():
            returned.setdefault(each[0], []).append(each)

        def attempt(inside_compiled: bool) -> list[Pair]:
            ours, theirs = (self._observable(side, inside_compiled) for side in (0, 1))
            reachable = set(theirs)
            shared: list[_Matched] = []
            for output in ours:
                if output in returned:
                    shared += [each for each in returned[output] if each[1] in reachable]
                elif (other := runs.counterpart(output)) in reachable and other:
                    is_wanted = output in runs.ends or plain.source(output).op.role not in WEIGHTS
                    shared += [(output, other, None)] * is_wanted
            if not all(map(can_be_staged, runs.jobs)):
                return list(self._pairs(shared))
            return list(self._pairs(shared, stages_for(runs.models[0], runs.jobs[0], [each[0] for each in shared])))

        return watching([job.demand for job in runs.jobs], attempt)

    def against_conversion(self, outputs_only: bool) -> Conversion:
        """The outputs, and the inner tensors that survived conversion, in the conversion's dependency order."""
        runs, returned = self._runs, self.returned()
        ranks = [
            (m.stored.is_conversion, m.stored.may_be_channels_first, bool(narrow_types(m.stored))) for m in runs.models
        ]
        converted = int(ranks[1] >= ranks[0])  # the side that was made from the other
        inputs = {ports[converted].output: ports[1 - converted].output for ports in runs.inputs}
        sources = {a: b for a, b in inputs.items() if a and b}
        ends = [(a, b)[converted] for a, b, _ in returned]
        steps = steps_of(list(sources), ends)
        inner = [] if outputs_only else _inner(steps, ends)
        matcher = InnerMatcher(self._live(1 - converted) if inner else [], inner, sources, ranks[converted][1])
        wanted = {converted: matcher.converted_outputs, 1 - converted: matcher.original_outputs}
        values = [self._arrays(side, [(a, b)[side] for a, b, _ in returned], wanted[side]) for side in (0, 1)]

        found: dict[Output, tuple[Output, Pair]] = {}  # from the conversion's tensor to ours and their pair
        results = []
        for a, b, label in returned:
            if a not in values[0] or b not in values[1]:
                raise UsageError(f"The output {label} has no array to compare. Extract a model without it.")
            results.append(
                pair := self._pair(a, b, label, values[0][a], self.as_ours(label, values[0][a], values[1][b]))
            )
            if (end := (a, b)[converted]) not in found or not pair.agrees:
                found[end] = a, pair
        for output, match in matcher.matches(values[1 - converted], values[converted]).items():
            sides = [(match.output, values[1 - converted][match.output]), (output, match.converted)]
            (a, old), (b, new) = sides if converted else sides[::-1]
            found[output] = a, self._pair(a, b, None, old, new)
        sound = noise.sound_db({name for each in runs.models for name in narrow_types(each.stored)})
        for output in noise.contradicted(steps, {o: pair.snr_db for o, (_, pair) in found.items()}, ends, sound):
            del found[output]
        pairs = [found[step.output][1] for step in steps if step.output in found]
        pairs += [pair for pair in results if pair not in pairs]
        fall = None if all(pair.agrees for pair in results) else self._fall(steps, found, sound, converted)
        return Conversion(_deduplicated(pairs), sum(step.output not in found for step in inner), fall)

    def returned(self) -> list[_Matched]:
        runs = self._runs
        found: list[_Matched] = [(a.output, b.output, a.label) for a, b in runs.outputs if a.output and b.output]
        if found:
            return found
        old, new = (some(port.label for port in side) for side in runs.listed_outputs)
        advice = f"Leave out {spelled().name('outputs_only')} to compare the values inside."
        raise UsageError(
            f"The models have no output in common: one returns {old}, and the other {new}. "
            + ("Give the model that it was converted from." if runs.has_conversion else advice)
        )

    def _observable(self, side: int, inside_compiled: bool = True) -> list[Output]:
        return observable(self._runs.models[side].backend, self._runs.jobs[side].demand, inside_compiled)

    def _live(self, side: int) -> list[Output]:
        """A model's tensors that depend on its inputs, and are outside any loop or branch."""
        job = self._runs.jobs[side]
        live = {output.op for output in job.feeds}
        for op in dependency_order(job.demand.ops):
            if not live.isdisjoint(prerequisites(op)):
                live.add(op)
        return [output for output in self._observable(side) if output.op in live and not is_gated(output)]

    def _arrays(self, side: int, outputs: Sequence[Output], inner: Sequence[Output]) -> dict[Output, Array]:
        def attempt(inside_compiled: bool) -> dict[Output, Array]:
            visible = set(self._observable(side, inside_compiled))
            fetches = list(dict.fromkeys([*outputs, *filter(visible.__contains__, inner)]))
            values = zip(fetches, self._runs.values(side, fetches), strict=True)
            return {output: value.array for output, value in values if value.array is not None}

        return watching([self._runs.jobs[side].demand], attempt)

    def as_ours(self, label: str | None, ours: Array, theirs: Array) -> Array:
        """The other model's result in our layout. With our shape and our inputs' layout, it is as a caller uses it."""
        if theirs.shape == ours.shape and not self._runs.is_transposed:
            return theirs
        first, second = (each.stored.may_be_channels_first for each in self._runs.models)
        arrays = [theirs, *([np.moveaxis(theirs, -1, 1)] if first and theirs.ndim > 2 else [])]
        arranged = [each for array in arrays for each, fits in arrangements(array, ours.shape, second) if fits]
        best = max(arranged, key=lambda each: measure(ours, each).snr_db, default=theirs)
        if arranged and (best is not arranged[0] or theirs.shape != ours.shape):
            notes.note(f"The other model returns {label} as {shape_text(theirs.shape)}. It is compared rearranged.")
        return best

    def _pairs(self, matched: Sequence[_Matched], stages: Stages | None = None) -> Iterator[Pair]:
        """A thread measures each stage while the models run the next."""
        runs, (ends, size), names = self._runs, stages or Stages([len(matched)]), iter(matched)
        requests = [runs.request_for(side, [(a, b)[side] for a, b, _ in matched]) for side in (0, 1)]
        earlier: Iterable[tuple[Value, Value, Errors | None]] = ()
        with shared_memory(size) as first, shared_memory(size) as second, ThreadPoolExecutor(1) as pool:
            ours = in_stages(runs.models[0], replace(requests[0], shared=first), ends)
            theirs = in_stages(runs.models[1], replace(requests[1], shared=second), ends)
            for old, new in chain(zip(ours, theirs, strict=True), [([], [])]):
                measured = zip(old, new, pool.map(self._errors, old, new), strict=True)
                for pair in (self._pair_of_iterations(*next(names), *each) for each in earlier):
                    pair.arrays = tuple(array.copy() if size else array for array in pair.arrays)  # to keep them
                    yield pair
                earlier = measured

    def _errors(self, ours: Value, theirs: Value) -> Errors | None:
        """None for the values of a loop or a branch."""
        if (
            ours.iterations is None
            and theirs.iterations is None
            and ours.array is not None
            and theirs.array is not None
        ):
            return measure(ours.array, theirs.array, self._standard.tolerance)
        return None

    def _pair_of_iterations(
        self, a: Output, b: Output, label: str | None, ours: Value, theirs: Value, errors: Errors | None
    ) -> Pair:
        """Inside a loop, the first iteration that differs stands for all."""
        old, new = (
            [v.array] if v.iterations is None else [*v.iterations, *[v.array] * v.capped] for v in (ours, theirs)
        )
        pair = Pair(a.name, b.name, None, label, Errors(), agrees=True)
        iteration = min(len(old), len(new))
        for number, (x, y) in enumerate(zip(old, new, strict=False)):
            if x is not None and y is not None and not (pair := self._pair(a, b, label, x, y, errors)).agrees:
                iteration = number
                break
        if pair.agrees and len(old) != len(new):
            pair = self._located(replace(pair, agrees=False), a)
        pair.arrays = ()
        if self._keeps_arrays and not pair.agrees and ours.array is not None and theirs.array is not None:
            pair.arrays = ours.array, theirs.array
        pair.iteration, pair.runs = None if ours.iterations is None else iteration, (len(old), len(new))
        return pair

    def _pair(
        self, a: Output, b: Output, label: str | None, old: Array, new: Array, errors: Errors | None = None
    ) -> Pair:
        errors = errors or measure(old, new, self._standard.tolerance)
        errors = with_top_class(errors, label, old, new) if label else errors
        other = b.stored_name if b.stored_name in self._runs.models[1].stored.tensor_names else b.name
        pair = Pair(a.name, other, None, label, errors, self._standard.is_met(errors), (old, new), tensors=(a, b))
        if self._runs.has_conversion:
            pair.step, pair.remark = _step_and_remark(a, b, old, new, errors)
        return self._located(pair, a) if self._runs.has_conversion or not pair.agrees else pair

    def _located(self, pair: Pair, output: Output) -> Pair:
        layers = self._runs.models[0].layers
        layer = layers.of(output.op) or layers.of(origin(output).op)
        pair.layer = layer.name if layer else None
        return pair

    def _fall(
        self, steps: Sequence[ConvertedValue], found: dict[Output, tuple[Output, Pair]], sound: float, converted: int
    ) -> Fall:
        ratios = {output: pair.snr_db for output, (_, pair) in found.items()}
        place, before = noise.greatest_fall(steps, ratios, [o for o, (_, p) in found.items() if not p.agrees], sound)
        (output, pair), paired = found[place], {ours for ours, _ in found.values()}
        ops = Needs([output], paired - {output}, effects=False).ops
        earlier, layers = {each.op for each in paired} - {output.op}, self._runs.models[0].layers
        between = [
            layer.name
            for layer in layers.all
            if layer is layers.of(origin(output).op) or any(v.op in ops and v.op not in earlier for v in layer.outputs)
        ]
        is_unrelated = False
        if converted and pair.remark != "all zeros":
            theirs = Needs([place], found.keys() - {place}, effects=False).ops
            is_unrelated = have_other_weights((ops, theirs), self._runs.models)
        return Fall(pair, before, noise.is_break(before, pair.snr_db, sound), between, is_unrelated)


def _inner(steps: Sequence[ConvertedValue], returned: Sequence[Output]) -> list[ConvertedValue]:
    """The steps that another step reads, except the outputs and the tensors that are only cast to outputs."""
    read = {value for step in steps for value in step.reads}
    cast = {value for step in steps if step.is_cast and step.output in returned for value in step.reads}
    inner = read - cast - set(returned)
    return [step for step in steps if step.output in inner]


def _deduplicated(pairs: Sequence[Pair]) -> list[Pair]:
    """A conversion may hold a tensor in several layouts. Keep one of those that have the same ratio."""
    seen: dict[tuple[str, str | None, float], Pair] = {}
    for pair in pairs:
        seen.setdefault((pair.name, pair.output, round(pair.snr_db, 1)), pair)
    return list(seen.values())


def _step_and_remark(a: Output, b: Output, old: Array, new: Array, errors: Errors) -> tuple[float | None, str]:
    """The quantization scale of the side that has one, and what is plainly wrong with the pair, if anything."""
    stored = [each.op.input(0) if each.op.role == "Dequantize" else each for each in (b, a)]
    output, real = (stored[0], old) if quantization_of(stored[0]) else (stored[1], new)
    quantization, remark, is_comparable = quantization_of(output), "", not errors.misfit
    if errors.unshared:
        remark = "NaN or Inf"
    elif bool(errors.signal) != bool(errors.other_signal):
        remark = "all zeros"
    elif quantization and output.dtype and len(quantization.scale) == 1 and is_comparable and np.isfinite(real).all():
        share = quantization.clipped_share(real, output.dtype)
        remark = "mostly clipped" if share > 0.5 else f"{share:.0%} clipped" if share >= _NOTABLY_CLIPPED else ""
    return quantization and max(quantization.scale), remark
