"""Finding the op that first makes NaN or Inf, among the traces of one run."""

from collections.abc import Container, Sequence

from tfinspect.graph.calls import is_arg
from tfinspect.graph.traits import HANDS_ON
from tfinspect.model import BodyKind, Operation, Output
from tfinspect.run.tracing import Trace


def find_first_bad(traces: Sequence[Trace], among: Container[Operation] | None = None) -> Trace | None:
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
