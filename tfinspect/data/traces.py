"""`trace` over a data set: statistics that are pooled over all samples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tfinspect.backends.request import Request
from tfinspect.data.runner import Runner
from tfinspect.data.stream import Sample, Stream
from tfinspect.layers.flow import downstream
from tfinspect.model import Operation, Output
from tfinspect.run.tracing import Trace
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import combined, stats_of

_BATCH = 8  # every value of a batch is held at once
TraceOnce = Callable[[Request], list[Trace]]


def pooled(stream: Stream, trace: TraceOnce) -> list[Trace]:
    """`trace` must keep the values. One that no sample decides, such as a weight, is counted once."""
    runner, found = Runner.of(stream), dict[Output, Trace]()
    alive: dict[Output, Array | None] = {}  # the channels that were ever not zero
    live: set[Operation] = set()
    axis = 1 if stream.opened.stored.may_be_channels_first else -1

    def run(batch: Sequence[Sample]) -> list[Trace]:
        traces = []
        for request, total, size in runner.requests(runner.rows(batch)):
            if not live:
                live.update(
                    downstream([*batch[0].feeds, *stream.data.carry.values()], set(runner.settle({}).demand.ops))
                )
            for each in _traced(runner, stream, trace, request):
                arrays = (
                    [_without_padding(array, total, size) for array in each.arrays]
                    if each.output.op in live
                    else each.arrays
                )
                traces.append(replace(each, arrays=arrays))
        return traces

    def result() -> list[Trace]:
        for output, each in found.items():
            each.dead_channels = None if (mask := alive.get(output)) is None else np.flatnonzero(~mask).tolist()
        return list(found.values())

    with stream.keeping(result):
        for _, traces in stream.results(run, _BATCH):
            for each in (each for each in traces if each.output.op in live or each.output not in found):
                first = found.setdefault(each.output, replace(each, stats=None, arrays=[], runs=each.runs[-1:]))
                if parts := [*filter(None, [first.stats]), *map(stats_of, each.arrays)]:
                    first.stats = combined(parts)
                    first.runs, first.shape = [first.stats], first.shape or each.shape
                for array in (a for a in each.arrays if a.ndim > 1 and a.dtype != object and each.output.op in live):
                    channels = axis if array.ndim > 3 else -1
                    mask = (
                        np.moveaxis(array != 0, channels, 0).reshape(array.shape[channels], -1).any(1)
                        if array.size
                        else None
                    )
                    before = alive.get(each.output, mask)
                    alive[each.output] = (
                        None if before is None or mask is None or before.shape != mask.shape else before | mask
                    )
                if (
                    first.shape
                    and each.output.op in live
                    and not stream.unbatched
                    and (each.output.shape or (None,))[0] is None
                ):
                    first.shape = (None, *first.shape[1:])
    return result()


def first_bad(stream: Stream, trace: TraceOnce) -> list[Trace]:
    """`trace` gives the first bad value of one run, or nothing. Samples run one at a time, up to the first bad one."""
    runner = Runner.of(stream)

    def run(batch: Sequence[Sample]) -> list[Trace]:
        for sample in batch:
            for request, _, _ in runner.requests(runner.rows([sample])):
                if found := _traced(runner, stream, trace, request):
                    return [replace(found[0], sample=sample.name)]
        return []

    return next((found for _, found in stream.results(run, 1) if found), [])


def _traced(runner: Runner, stream: Stream, trace: TraceOnce, request: Request) -> list[Trace]:
    found = trace(request)
    if stream.data.carry:  # a trace need not list those outputs
        runner.evaluated(replace(request, fetches=[]))
    return found


def _without_padding(array: Array, total: int, size: int) -> Array:
    """The batch is the first axis of that length, or else is folded into the first axis."""
    if total == size or not array.ndim:
        return array
    if size in array.shape and array.shape[0] % size:
        return array.take(range(total), array.shape.index(size))
    return array if len(array) % size else array[: len(array) // size * total]
