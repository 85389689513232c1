"""Statistics for every output, from one run."""

from dataclasses import dataclass, field

from tfinspect import notes
from tfinspect.graph.calls import inlined
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import BodyKind, Output
from tfinspect.notes import spelled
from tfinspect.rewrite.demand import Demand
from tfinspect.run.inputs import gather
from tfinspect.run.opened import Opened
from tfinspect.run.request import Request
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.tensors.shapes import Shape
from tfinspect.tensors.stats import Stats, combined
from tfinspect.text import some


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

    @property
    def name(self) -> str:
        return self.output.name


def observable(demand: Demand) -> list[Output]:
    """The outputs of a run that hold values, in dependency order."""
    needs, found = demand.main, []
    for op in dependency_order([*(output.op for output in needs.fed), *needs.in_stored_order(demand.stored.graph)]):
        if op.type in BACK_EDGES or any(graph.kind == BodyKind.OTHER for graph in op.graph.lineage()):
            continue
        for output in op.outputs:
            runs = output in needs.results if inlined(op) else op in needs.ops
            is_scratch = output.index and "BatchNorm" in op.type and not output.consumers  # it may hold anything
            if (runs or output in needs.fed) and output.dtype and not output.dtype.is_handle and not is_scratch:
                found.append(output)
    return found


def trace(opened: Opened, request: Request) -> list[Trace]:
    """A trace for each output that the fetches need, in dependency order."""
    job, cap = gather(opened, request), request.options["max_iterations"]
    outputs = observable(job.demand)
    watched = opened.demand(list(dict.fromkeys([*outputs, *request.fetches])), job.demand.fed, job.demand.allow)
    readouts = dict(zip(outputs, opened.backend.summaries(job._replace(demand=watched)), strict=False))
    traces = []
    for output, readout in readouts.items():
        runs = [each.stats for each in readout.readings]
        shape, stats = (readout.readings[-1].shape, combined(runs)) if runs else (None, None)
        traces.append(
            Trace(output, base_or_float(output.dtype), shape, stats, runs, readout.gated, output in job.feeds)
        )
    if capped := [output.name for output, readout in readouts.items() if readout.last is not None]:
        notes.note(
            f"{some(capped, 2)} ran more than {cap:,} times. The statistics cover the first "
            f"{cap:,} iterations and the last; {spelled().name('max_iterations')} changes the cap."
        )
    return traces
