"""Statistics for every output from one run, and the op that first makes NaN or Inf."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from tfinspect import notes
from tfinspect.graph.calls import inlined, is_arg
from tfinspect.graph.order import dependency_order
from tfinspect.graph.traits import BACK_EDGES, HANDS_ON
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.names.lookup import Names
from tfinspect.rewrite.demand import Demand
from tfinspect.rewrite.probes import read_summary
from tfinspect.run.inputs import Inputs, gather
from tfinspect.run.options import RunOptions
from tfinspect.run.runner import Runner
from tfinspect.tensors.dtypes import DType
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


def trace(names: Names, runner: Runner, targets: Sequence[Output], inputs: Inputs, options: RunOptions) -> list[Trace]:
    demand, feeds = gather(names, runner, targets, inputs, options.allow)
    outputs = observable(demand)
    watched = runner.demand(list(dict.fromkeys([*outputs, *targets])), demand.fed, options.allow)
    readouts = runner.run(watched, feeds, options, summary=True).readouts
    traces = []
    for output, readout in zip(outputs, readouts, strict=False):
        assert output.dtype
        runs = [read_summary(each) for each in (*readout.values, readout.last) if each is not None]
        shape, stats = (runs[-1][0], combined([each for _, each in runs])) if runs else (None, None)
        traces.append(
            Trace(output, output.dtype.base, shape, stats, [each for _, each in runs], readout.gated, output in feeds)
        )
    if capped := [output.name for output, readout in zip(outputs, readouts, strict=False) if readout.last is not None]:
        notes.note(
            f"{some(capped, 2)} ran more than {options.max_iterations:,} times. The statistics cover the first "
            f"{options.max_iterations:,} iterations and the last; --max-iterations changes the cap."
        )
    return traces


def first_bad(traces: Sequence[Trace], among: Container[Operation] | None = None) -> Trace | None:
    """The first output with a NaN that none of its inputs had, or an Inf from finite inputs.

    An Inf in a constant or a feed is taken as a mask. In a loop, the earliest iteration counts.
    """
    by_output = {each.output: each for each in traces}
    found: list[Trace] = []
    for each in traces:
        op = each.output.op
        if among is not None and op not in among:
            continue
        is_source = op.type == "Const" or each.fed
        if not is_source and (op.type in HANDS_ON or is_arg(op) or (op.bodies and op.bodies[0].kind != BodyKind.OTHER)):
            continue
        sources = [] if each.fed else _sources(op, by_output)
        for turn, stats in enumerate(each.runs):
            given = [(source, source.runs[min(turn, len(source.runs) - 1)]) for source in sources]
            had_nan, had_inf = any(s.nan for _, s in given), any(s.inf for _, s in given)
            if (stats.nan and not had_nan) or (stats.inf and not (had_nan or had_inf or is_source)):
                inputs = [Trace(source.output, source.dtype, source.shape, s, [s]) for source, s in given]
                iteration = turn if each.gated and len(each.runs) > 1 else None
                found.append(
                    Trace(each.output, each.dtype, each.shape, stats, [stats], each.gated, each.fed, iteration, inputs)
                )
                break
    rivals = [
        each for each in found if found[0].iteration is not None and each.output.op.graph is found[0].output.op.graph
    ]
    return min(
        (e for e in rivals if e.iteration is not None),
        key=lambda e: e.iteration or 0,
        default=found[0] if found else None,
    )


def _sources(op: Operation, by_output: dict[Output, Trace]) -> list[Trace]:
    return [by_output[value] for value in op.inputs if value in by_output and by_output[value].runs]
