"""Finding the op that first makes NaN or Inf, among the traces of one run."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.graph.calls import is_arg, origin
from tfinspect.graph.iterations import Loop, Moment, Timeline, place_of
from tfinspect.graph.modules import is_filler
from tfinspect.graph.traits import CONSTANTS, HANDS_ON
from tfinspect.graph.weights import weights_among
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.run.opened import Opened
from tfinspect.run.tracing import Trace
from tfinspect.tensors.dtypes import in_numpy_type
from tfinspect.tensors.stats import Stats


class _Event(NamedTuple):
    """One value of one output."""

    trace: Trace
    number: int  # among that output's values
    moment: Moment
    rank: int  # of the output, in dependency order


def find_first_bad(traces: Sequence[Trace], among: Container[Operation] | None = None) -> Trace | None:
    """The earliest value with a NaN that none of its inputs had, or an Inf from finite inputs.

    An Inf in a constant or a feed is taken as a mask. Raises if the answer may lie in iterations that were not kept.
    """
    run = _Run(traces)
    ranked = [(rank, each) for rank, each in enumerate(traces) if among is None or each.output.op in among]
    found = [event for rank, each in ranked if _can_make_values(each) and (event := run.first_made(each, rank))]
    first = reduce(_earlier, found) if found else None
    for rank, each in enumerate(traces):
        if each.capped and (first is None or _earlier(first, run.last_kept(each, rank)) is not first):
            raise RunError(
                f"{each.name} ran more than {len(each.runs) - 1:,} times, and no op makes NaN or Inf until "
                f"then. To search the later iterations, raise {spelled().name('max_iterations')}."
            )
    if first is None:
        return None
    inputs = [_one_value(source, number) for source, number in run.sources(first.trace, first.moment)]
    iteration = first.moment[-1] if first.moment else None
    return replace(_one_value(first.trace, first.number), iteration=iteration, turns=first.moment, inputs=inputs)


class _Run:
    """The traces of a run, with each value placed in time."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self._traces = {each.output: each for each in traces}
        self._timeline = Timeline(self._decisions)
        self._numbers = cache(self._numbers_by_moment)

    def first_made(self, trace: Trace, rank: int) -> _Event | None:
        """The first value of an output with a NaN or Inf that its op's inputs do not explain."""
        if not (trace.stats and (trace.stats.nan or trace.stats.inf)) or (is_filler(trace.output) and not trace.fed):
            return None
        is_source = trace.output.op.role in CONSTANTS or trace.fed
        for moment, number in self._numbers(trace.output).items():
            stats = trace.runs[number]
            if stats.nan or stats.inf:
                given = [(source.output, source.runs[each]) for source, each in self.sources(trace, moment)]
                had_nan = any(each.nan and not is_filler(value) for value, each in given)
                had_inf = any(each.inf for _, each in given)
                if (stats.nan and not had_nan) or (stats.inf and not (had_nan or had_inf or is_source)):
                    return _Event(trace, number, moment, rank)
        return None

    def last_kept(self, trace: Trace, rank: int) -> _Event:
        moment, number = next(reversed(self._numbers(trace.output).items()), ((), 0))
        return _Event(trace, number, moment, rank)

    def sources(self, trace: Trace, moment: Moment) -> list[tuple[Trace, int]]:
        """What an op read at a moment: each input's trace, and the number of the value."""
        found = []
        for value in () if trace.fed else trace.output.op.inputs:
            numbers = self._numbers(value) if value in self._traces else {}
            if (number := numbers.get(moment[: len(next(iter(numbers), ()))])) is not None:
                found.append((self._traces[value], number))
        return found

    def _numbers_by_moment(self, output: Output) -> dict[Moment, int]:
        trace, moments = self._traces[output], self._timeline.moments(output)
        kept = len(trace.runs) - trace.capped
        if len(moments) < kept and not any(each.capped for each in self._traces.values()):
            raise RunError(
                f"Cannot tell in which iterations {trace.name} ran, and so which op was first. "
                "A plain trace counts the NaN and Inf of every output."
            )
        return dict(zip(moments, range(kept), strict=False))

    def _decisions(self, predicate: Output) -> list[int]:
        trace = self._traces.get(predicate)
        if trace is None or (trace.dtype == "string" and not trace.shape):  # a trace does not keep a string's length
            return []
        return [_decision(stats, trace) for stats in trace.runs[: len(trace.runs) - trace.capped]]


def _decision(stats: Stats, predicate: Trace) -> int:
    """A predicate's value as an integer. Any tensor but a scalar counts as true unless it is empty."""
    if predicate.shape and predicate.dtype != "bool":
        return int(stats.size > 0)
    return int(stats.min or 0) if predicate.dtype == "int32" else int(stats.zeros < stats.size)


def _can_make_values(trace: Trace) -> bool:
    """False for an op that only forwards what another made."""
    op = trace.output.op
    forwards = op.type in HANDS_ON or is_arg(op) or (trace.opened and op.bodies[0].kind != BodyKind.OTHER)
    return trace.fed or not forwards


def _earlier(one: _Event, other: _Event) -> _Event:
    """The iterations of the loops that both are in decide, and then the order of the ops."""
    loops = ([each for each in place_of(event.trace.output) if isinstance(each, Loop)] for event in (one, other))
    for ours, theirs, our_iteration, their_iteration in zip(*loops, one.moment, other.moment, strict=False):
        if ours != theirs:
            break
        if our_iteration != their_iteration:
            return one if our_iteration < their_iteration else other
    return one if one.rank <= other.rank else other


def _one_value(trace: Trace, number: int) -> Trace:
    stats, arrays = trace.runs[number], trace.arrays[number : number + 1]
    return replace(trace, shape=trace.shapes[number], stats=stats, runs=[stats], arrays=arrays, capped=False)


def with_weight(opened: Opened, bad: Trace) -> Trace:
    """Name the weight and its first bad element, if the op only read a weight whose saved value is bad."""
    op = bad.output.op
    if op.type in ("ReadVariableOp", "ResourceGather", "ResourceGatherNd") and op.num_inputs:
        op = origin(op.input(0)).op
    found = [] if bad.fed else list(map(opened.backend.located, weights_among([op])))
    if not found or not (found[0].kind == "constant" or found[0].saved):
        return bad
    values = in_numpy_type(opened.backend.value_of(found[0]))
    marks = np.isnan(values) if bad.stats and bad.stats.nan else np.isinf(values)
    if not marks.any():  # the run itself wrote it
        return bad
    return replace(bad, weight=op.name, index=tuple(map(int, np.unravel_index(marks.argmax(), marks.shape))))
