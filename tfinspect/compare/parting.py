"""Running two models on the same input, to find where their values part."""

from dataclasses import replace
from itertools import groupby

from tfinspect import notes
from tfinspect.compare.changes import Change
from tfinspect.compare.comparison import Comparison, chosen_keys
from tfinspect.compare.matching import WEIGHTS, Side
from tfinspect.model import Output
from tfinspect.run.evaluation import Value, evaluate
from tfinspect.run.inputs import gather
from tfinspect.run.opened import Opened
from tfinspect.run.request import Request
from tfinspect.run.tracing import observable, watching
from tfinspect.signatures.ports import Port
from tfinspect.tensors.tolerance import Tolerance, drift
from tfinspect.text import count, printable


def value_changes(ours: Opened, theirs: Opened, request: Request, tolerance: Tolerance) -> list[Change]:
    """The outputs that differ, in dependency order. Random ops draw the same numbers in both models."""
    request = replace(request, seeded=True)
    comparison = Comparison(ours, theirs, chosen_keys(ours, theirs))
    our_ports, their_ports = ours.ports(), theirs.ports()
    ends = _paired(our_ports.inputs, their_ports.inputs) | _paired(our_ports.outputs, their_ports.outputs)

    def counterpart(output: Output) -> Output | None:
        op = comparison.pairs.get(output.op)
        return ends.get(output) or (Output(op, output.index) if op and output.index < op.num_outputs else None)

    job = gather(ours, request)
    given = {
        twin: fed.array for o, fed in job.feeds.items() if (twin := counterpart(o) or theirs.stored.output(o.name))
    }
    request = replace(request, options={**request.options, "shapes": {}})
    their_job = gather(theirs, replace(request, fetches=theirs.default_outputs(), feeds=given))
    plain = Side((), loose=True)

    def run_both(inside_compiled: bool) -> tuple[list[Value], list[Value]]:
        reachable = set(observable(their_job.demand, inside_compiled))
        shared = {
            output: other
            for output in observable(job.demand, inside_compiled)
            if (other := counterpart(output)) in reachable and other
            if output in ends or plain.source(output).op.type not in WEIGHTS
        }
        return (
            evaluate(ours, replace(request, fetches=list(shared), feeds=job.feeds)),
            evaluate(theirs, replace(request, fetches=list(shared.values()), feeds=their_job.feeds)),
        )

    before, after = watching([job.demand, their_job.demand], run_both)
    differing = [(a, b, *found) for a, b in zip(before, after, strict=True) if (found := _difference(a, b, tolerance))]
    changes = [
        Change("value", "changed", a.name, detail, () if a.array is None or b.array is None else (a.array, b.array))
        for _, run in groupby(differing, lambda each: each[0].iterations is None)
        for a, b, _, detail in sorted(run, key=lambda each: each[2])  # in a loop, the earliest iteration comes first
    ]
    parting = f"The models part at {printable(changes[0].name)}." if changes else "All agree."
    notes.note(f"Compared the values of {count(len(before), 'output')}. {parting}")
    return changes


def _paired(ours: list[Port], theirs: list[Port]) -> dict[Output, Output]:
    """Ports pair by key or by name. If that leaves one on each side, those two pair."""
    others = {label: port for port in theirs for label in (port.name.removesuffix(":0"), port.key) if label}
    pairs = [(port, others.get(port.key or "") or others.get(port.name.removesuffix(":0"))) for port in ours]
    alone, unused = (
        [port for port, other in pairs if not other],
        [p for p in theirs if all(p is not o for _, o in pairs)],
    )
    if len(alone) == len(unused) == 1:
        pairs.append((alone[0], unused[0]))
    return {a.output: b.output for a, b in pairs if b and a.output and b.output}


def _difference(a: Value, b: Value, tolerance: Tolerance) -> tuple[int, str] | None:
    """The first iteration in which two outputs differ, and how."""
    old, new = ([v.array] if v.iterations is None else [*v.iterations, *[v.array] * v.capped] for v in (a, b))
    for turn, (x, y) in enumerate(zip(old, new, strict=False)):
        if x is not None and y is not None and (detail := drift(x, y, tolerance)):
            return turn, f"in iteration {turn}, {detail}" if len(old) > 1 else detail
    if len(old) == len(new):
        return None
    return min(len(old), len(new)), f"it ran {count(len(old), 'time')}, and now runs {count(len(new), 'time')}"
