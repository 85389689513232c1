"""Evaluating many outputs a few at a time, so that a large batch never has all its values in memory at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from tfinspect.backends.request import Fed, Job, Request
from tfinspect.graph.effects import is_update
from tfinspect.graph.modules import MODULE
from tfinspect.graph.needs import Needs
from tfinspect.graph.traits import ONLY_READ, STEERING
from tfinspect.model import Operation, Output
from tfinspect.run.evaluation import Value, evaluate
from tfinspect.run.opened import Opened
from tfinspect.tensors.shapes import elements

STAGE_BYTES = 64 << 20
_STAGES_HELD = 4  # the one that runs, the one that is being compared, and the values that later ones read


def can_be_staged(job: Job) -> bool:
    """Whether running in stages gives what one whole run would: there is no loop, branch, update or random op."""
    is_stateful = job.demand.stored.is_stateful

    def is_plain(op: Operation) -> bool:
        if op.calls or op.type == MODULE:
            return op.type != MODULE and job.demand.main.inlined(op) is not None
        return op.type in ONLY_READ or not (op.type in STEERING or is_update(op) or is_stateful(op))

    return all(map(is_plain, job.demand.main.ops))


class Stages(NamedTuple):
    ends: Sequence[int]  # the index at which each one ends
    shared_bytes: int = 0  # of the memory to share with each runtime


def stages_for(opened: Opened, job: Job, outputs: Sequence[Output]) -> Stages:
    """The outputs are in dependency order."""
    fed = sum(each.array.nbytes for each in job.feeds.values())
    shapes = opened.backend.shapes(given={output: each.array.shape for output, each in job.feeds.items()})
    ends, held, most = list[int](), 0, 0
    for at, output in enumerate(outputs):
        total = elements(shapes.of(output))
        size = fed if total is None or output.dtype is None else total * output.dtype.size
        if held + size > STAGE_BYTES and held > STAGE_BYTES // 8:
            ends, held = [*ends, at], 0
        held += size
        most = max(most, held)
    return Stages([*ends, len(outputs)], _STAGES_HELD * most if ends else 0)


def in_stages(opened: Opened, request: Request, ends: Sequence[int]) -> Iterator[list[Value]]:
    """The fetches' values, a stage at a time. Each stage is fed those values of the earlier ones that it reads."""
    groups = [request.fetches[start:end] for start, end in pairwise([0, *ends])]
    last_reader, known = _last_readers(groups, request.feeds), dict[Output, Fed]()
    for number, fetches in enumerate(groups):
        values = evaluate(opened, replace(request, fetches=fetches, feeds={**request.feeds, **known}))
        known |= {
            output: Fed(value.array, value.dtype.base)
            for output, value in zip(fetches, values, strict=True)
            if value.array is not None and value.dtype
        }
        known = {output: fed for output, fed in known.items() if last_reader.get(output, 0) > number}
        yield values


def _last_readers(groups: Sequence[Sequence[Output]], fed: Iterable[Output]) -> dict[Output, int]:
    """For each value that a later group needs, the number of the last group that does."""
    found, earlier = dict[Output, int](), set(fed)
    for number, (before, group) in enumerate(pairwise(groups), 1):
        earlier.update(before)
        found |= dict.fromkeys(Needs(group, earlier).fed, number)
    return found
