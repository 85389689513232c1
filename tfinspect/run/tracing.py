"""Statistics for every output, from one run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tfinspect.backends.base import Backend, Digest, Readout, digested
from tfinspect.backends.request import Demand, Job
from tfinspect.base import notes
from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.base.viewable import Records, headlined
from tfinspect.graph import control_flow, modules
from tfinspect.graph.effects import is_update
from tfinspect.graph.modules import can_be_returned, in_module, is_compiled, is_open_module, region_around
from tfinspect.graph.needs import Needs
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import BodyKind, Output
from tfinspect.run.opened import Opened
from tfinspect.run.real_numbers import as_asked, in_effect
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import FLOAT32, DType, base_or_float
from tfinspect.tensors.shapes import Shape
from tfinspect.tensors.stats import Stats, combined

Result = TypeVar("Result")
_MOST_SUMMARIES = 2_000_000  # of all loops together, in a search for the first bad value: about 1 GB


@headlined
@dataclass
class Trace:
    """One output's statistics. Inside a loop they cover all its iterations, and the shape is the last one's."""

    output: Output
    dtype: DType
    shape: Shape
    stats: Stats | None  # None if it never ran
    runs: list[Stats]
    gated: bool = False
    fed: bool = False
    iteration: int | None = None  # of a first bad value inside a loop, from 0
    inputs: list["Trace"] = field(default_factory=list)  # of a first bad value, in that iteration
    turns: tuple[int, ...] = ()  # of a first bad value: the iteration of each loop around it, outermost first
    layer: str | None = None  # in a trace by layer; empty for an op that is in none
    weight: str | None = None  # of a first bad value that a weight holds, with the `index` of its first bad element
    index: tuple[int, ...] | None = None
    sample: str | None = None  # of a first bad value in a data set
    dead_channels: list[int] | None = None  # over a data set: the channels that were zero throughout
    capped: bool = False  # it ran more often than `runs` shows, whose last entry is of the last time
    opened: bool = False  # it is the result of a call, a loop or a branch whose ops were traced too
    shapes: list[Shape] = field(default_factory=list, repr=False)  # one for each of `runs`
    arrays: list[Array] = field(default_factory=list, repr=False)  # the same, if the values were asked for

    @property
    def name(self) -> str:
        return self.output.name


class TraceList(Records[Trace]):
    """The traces of one run."""


def observable(backend: Backend, demand: Demand, inside_compiled: bool = True) -> list[Output]:
    """The outputs of a run that hold values, in dependency order."""
    needs, found = demand.main, []
    closed = {op for op in needs.ops if is_compiled(op) and not needs.inlined(op)} if not inside_compiled else set()
    # A module runs as a whole, but a fetch inside it depends only on some of its ops.
    upstream = Needs(demand.targets, demand.fed) if any(in_module(each.op) for each in demand.targets) else needs
    for op in dependency_order([*(output.op for output in needs.fed), *needs.in_stored_order(demand.stored.graph)]):
        if op.type in BACK_EDGES or any(g.kind == BodyKind.OTHER or g.caller in closed for g in op.graph.lineage()):
            continue
        if (in_module(op) or is_open_module(op)) and op not in upstream.ops:
            continue
        for output in filter(can_be_returned, op.outputs) if in_module(op) else op.outputs:
            runs = output in needs.results if needs.inlined(op) else op in needs.ops
            is_scratch = output.index and "BatchNorm" in op.type and not output.consumers  # it may hold anything
            if (runs or output in needs.fed) and output.dtype and not output.dtype.is_handle and not is_scratch:
                found.append(output)
    hidden = {graph for graph in {output.op.graph for output in found} if backend.why_hidden(graph)}
    return [output for output in found if output.op.graph not in hidden] if hidden else found


def watching(demands: Sequence[Demand], attempt: Callable[[bool], Result]) -> Result:
    """`attempt(inside_compiled)`: with the compiled calls opened, or if that fails with them whole.

    Some ops, such as a grouped Conv3D, run only under XLA. A run that changes state is never made twice.
    """
    try:
        return attempt(True)
    except RunError as error:
        ops = [op for demand in demands for op in demand.ops]
        calls = [op.name for op in ops if is_compiled(op) and not modules.compiled_around(op.graph)]
        if not calls or not any(name in str(error) for name in calls) or any(map(is_update, ops)):
            raise
    result = attempt(False)
    notes.note(f"The ops in {some(calls, 2)} run only when XLA compiles them, so the call ran whole, untraced.")
    return result


def with_every_iteration(backend: Backend, job: Job) -> Job:
    """The same job, keeping the statistics of as many iterations as memory allows."""
    gated = sum(map(control_flow.is_gated, observable(backend, job.demand)))
    most = max(job.request.options["max_iterations"], _MOST_SUMMARIES // max(gated, 1))
    return job._replace(request=job.request.with_options(max_iterations=most))


def trace(opened: Opened, job: Job, outputs: Sequence[Output], with_values: bool = False) -> list[Trace]:
    """A trace for each of `outputs`, which are among those that the job computes."""
    targets = list(dict.fromkeys([*outputs, *job.demand.targets]))
    watched = job._replace(demand=opened.backend.demand(targets, job.demand.fed, job.demand.allow))
    options, values = job.request.options, []
    if with_values or any(in_effect(output, options) for output in outputs):
        values = [as_asked(*each, options) for each in zip(outputs, opened.backend.values(watched), strict=False)]
        summaries = list(map(digested, values))
    else:
        summaries = opened.backend.summaries(watched)
    traces = [_trace(output, readout, watched) for output, readout in zip(outputs, summaries, strict=False)]
    for each, readout in zip(traces, values if with_values else (), strict=False):
        each.arrays = readout.readings
    return traces


def note_unwatched(backend: Backend, demand: Demand) -> None:
    """Say what a trace does not see of the modules, loops and branches that it runs."""
    ops = demand.main.ops
    if closed := [op.name for op in ops if op.type == modules.MODULE and not is_open_module(op)]:
        notes.note(f"Left out the ops inside {some(closed, 2)}, whose module stays closed.")
    if hidden := [op.name for op in ops if op.num_outputs and any(map(backend.why_hidden, op.bodies))]:
        notes.note(f"Left out the ops inside {some(hidden, 2)}: {backend.runtime} gives only the results.")
    inner = list(filter(in_module, ops))
    if holders := dict.fromkeys(holder.name for op in inner if (holder := region_around(op))):
        notes.note(f"Left out the ops inside {some(holders, 2)}: XLA gives only their results.")
    outside = [value for op in inner if not region_around(op) for value in op.outputs]
    if odd := [value.name for value in outside if not can_be_returned(value)]:
        notes.note(f"Left out {some(odd, 2)}: a StableHLO module cannot hand TensorFlow values of that type.")


def note_cap(traces: Sequence[Trace]) -> None:
    if capped := [each for each in traces if each.capped]:
        cap = len(capped[0].runs) - 1
        notes.note(
            f"{some((each.name for each in capped), 2)} ran more than {cap:,} times. The statistics cover the first "
            f"{cap:,} iterations and the last; {spelled().name('max_iterations')} changes the cap."
        )


def _trace(output: Output, readout: Readout[Digest], job: Job) -> Trace:
    runs, shapes = [each.stats for each in readout.readings], [each.shape for each in readout.readings]
    shape, stats = (shapes[-1], combined(runs)) if runs else (None, None)
    op, dtype = output.op, FLOAT32 if in_effect(output, job.request.options) else base_or_float(output.dtype)
    opened = bool(op.bodies) and not (is_compiled(op) and not job.demand.main.inlined(op))
    fed, capped = output in job.feeds, readout.last is not None
    return Trace(output, dtype, shape, stats, runs, readout.gated, fed, capped=capped, opened=opened, shapes=[*shapes])
