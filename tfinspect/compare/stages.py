"""Evaluating many outputs a few at a time, so that a large batch never has all its values in memory at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tfinspect.backends.request import Fed, Job, Request
from tfinspect.graph.effects import is_update
from tfinspect.graph.modules import MODULE
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import ONLY_READ, STEERING
from tfinspect.model import Operation, Output
from tfinspect.run.evaluation import Value, evaluate
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import elements

STAGE_BYTES = 128 << 20


def can_be_staged(job: Job) -> bool:
    """Whether running in stages gives what one whole run would: there is no loop, branch, update or random op."""
    is_stateful = job.demand.stored.is_stateful

    def is_plain(op: Operation) -> bool:
        if op.calls or op.type == MODULE:
            return op.type != MODULE and job.demand.main.inlined(op) is not None
        return op.type in ONLY_READ or not (op.type in STEERING or is_update(op) or is_stateful(op))

    return all(map(is_plain, job.demand.main.ops))


def stage_ends(opened: Opened, job: Job, outputs: Sequence[Output]) -> list[int]:
    """The index at which each stage ends, for outputs in dependency order."""
    fed = sum(each.array.nbytes for each in job.feeds.values())
    shapes = opened.backend.shapes(given={output: each.array.shape for output, each in job.feeds.items()})
    ends, held = list[int](), 0
    for at, output in enumerate(outputs):
        total = elements(shapes.of(output))
        size = fed if total is None or output.dtype is None else total * output.dtype.size
        if held + size > STAGE_BYTES and held > STAGE_BYTES // 8:
            ends, held = [*ends, at], 0
        held += size
    return [*ends, len(outputs)]


def in_stages(opened: Opened, request: Request, ends: Sequence[int]) -> Iterator[Value]:
    """A value for each fetch. Each stage is fed those values of the earlier ones that it reads."""
    known = dict(request.feeds)
    for start, end in zip([0, *ends], ends, strict=False):
        fetches = request.fetches[start:end]
        values = evaluate(opened, replace(request, fetches=fetches, feeds=known))
        if later := request.fetches[end:]:
            known |= {
                output: Fed(value.array, value.dtype.base)
                for output, value in zip(fetches, values, strict=True)
                if value.array is not None and value.dtype
            }
            known = {output: known[output] for output in (*request.feeds, *Needs(later, known).fed)}
        values.reverse()
        while values:
            yield values.pop()
