"""Running two models on the same input, to find where their values part, or only how far their outputs moved."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from tfinspect import notes
from tfinspect.compare.comparison import Comparison
from tfinspect.compare.interface import chosen_keys, label, paired_ports
from tfinspect.compare.matching import WEIGHTS, Side
from tfinspect.compare.record import Change
from tfinspect.compare.stages import can_be_staged, in_stages, stage_ends
from tfinspect.compare.top_class import Agreement, agreement
from tfinspect.errors import UsageError
from tfinspect.graph.calls import origin
from tfinspect.model import Operation, Output
from tfinspect.notes import spelled
from tfinspect.run.evaluation import Value
from tfinspect.run.inputs import gather
from tfinspect.run.opened import Opened
from tfinspect.run.request import Request
from tfinspect.run.tracing import observable, watching
from tfinspect.signatures.ports import Port
from tfinspect.tensors.tolerance import Tolerance, drift
from tfinspect.text import count, printable, some


class _Differing(NamedTuple):
    change: Change
    turn: int
    is_gated: bool


class _TwoRuns:
    """A job for each model, on the same feeds. Random ops draw the same numbers in both."""

    def __init__(self, ours: Opened, theirs: Opened, request: Request) -> None:
        self._ours, self._theirs = ours, theirs
        old, new = ours.ports(), theirs.ports()
        self.outputs = paired_ports(old.outputs, new.outputs)
        ports = paired_ports(old.inputs, new.inputs) + self.outputs
        self.ends = {a.output: b.output for a, b in ports if a.output and b.output}
        self._request = replace(request, seeded=self._seed_name)
        self.job = gather(ours, self._request)
        given = {
            twin: fed.array
            for output, fed in self.job.feeds.items()
            if (twin := self.counterpart(output) or theirs.stored.output(output.name))
        }
        self._request = replace(self._request, options={**request.options, "shapes": {}})
        self.their_job = gather(theirs, replace(self._request, fetches=theirs.default_outputs(), feeds=given))

    def counterpart(self, output: Output) -> Output | None:
        if output in self.ends:
            return self.ends[output]
        op = self._comparison.pairs.get(output.op)
        return Output(op, output.index) if op and output.index < op.num_outputs else None

    def values(self, pairs: list[tuple[Output, Output]], staged: bool = False) -> Iterator[tuple[Value, Value]]:
        """With `staged`, the pairs are in dependency order, and their values may be made a few at a time."""
        ours = replace(self._request, fetches=[a for a, _ in pairs], feeds=self.job.feeds)
        theirs = replace(self._request, fetches=[b for _, b in pairs], feeds=self.their_job.feeds)
        staged = staged and can_be_staged(self.job) and can_be_staged(self.their_job)
        ends = stage_ends(self._ours, self.job, ours.fetches) if staged else [len(pairs)]
        return zip(in_stages(self._ours, ours, ends), in_stages(self._theirs, theirs, ends), strict=True)

    def _seed_name(self, op: Operation) -> str:
        """The name that a random op shares with its partner. If it has none, its own less the outer scopes."""
        op = self._comparison.twins.get(op, op)
        return "/".join(op.name.split("/")[-3:])

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self._ours, self._theirs, chosen_keys(self._ours, self._theirs))


def value_changes(
    ours: Opened, theirs: Opened, request: Request, tolerance: Tolerance, in_layers: bool = False, arrays: bool = True
) -> list[Change]:
    """The outputs of ops that differ, in dependency order. With `in_layers`, the note names a layer.

    Without `arrays`, a change keeps no values.
    """
    runs, plain = _TwoRuns(ours, theirs, request), Side((), loose=True)

    returned = {port.output: port for port, _ in runs.outputs}

    def run_both(inside_compiled: bool) -> tuple[int, list[_Differing]]:
        reachable = set(observable(runs.their_job.demand, inside_compiled))
        shared = {
            output: other
            for output in observable(runs.job.demand, inside_compiled)
            if (other := runs.counterpart(output)) in reachable and other
            if output in runs.ends or plain.source(output).op.type not in WEIGHTS
        }
        differing, values = [], runs.values(list(shared.items()), staged=True)
        for output, (a, b) in zip(shared, values, strict=True):
            if found := _difference(a, b, tolerance):
                change = _change(ours, output, a, b, found[1], returned.get(output), arrays)
                differing.append(_Differing(change, found[0], a.iterations is not None))
        return len(shared), differing

    compared, differing = watching([runs.job.demand, runs.their_job.demand], run_both)
    changes = [
        each.change
        for _, run in groupby(differing, lambda each: each.is_gated)
        for each in sorted(run, key=lambda each: each.turn)  # in a loop, the earliest iteration comes first
    ]
    parting = "All agree."
    if changes:
        parting = f"The models part at {printable((in_layers and changes[0].layer) or changes[0].name)}."
    notes.note(f"Compared the values of {count(compared, 'output')}. {parting}")
    return changes


def output_changes(ours: Opened, theirs: Opened, request: Request, tolerance: Tolerance) -> list[Change]:
    """The results that differ. Nothing inside is watched, so each model runs as `eval` runs it."""
    runs = _TwoRuns(ours, theirs, request)
    shared = [(port, port.output, other.output) for port, other in runs.outputs if port.output and other.output]
    if not shared:
        old, new = (some(map(label, model.ports().outputs)) for model in (ours, theirs))
        raise UsageError(
            f"The models have no output in common: one returns {old}, and the other {new}. "
            f"Leave out {spelled().name('outputs_only')} to compare the values inside."
        )
    changes, remarks = [], []
    for (port, output, _), (a, b) in zip(shared, runs.values([each[1:] for each in shared]), strict=True):
        if found := _difference(a, b, tolerance):
            changes.append(_change(ours, output, a, b, found[1], port))
        elif classes := _top_class(port, a, b):
            remarks.append(f" In {printable(label(port))}, {classes}.")
    verdict = f"They differ in {some(change.output for change in changes)}." if changes else "All agree."
    notes.note(f"Compared the values of {count(len(shared), 'output')}. {verdict}{''.join(remarks[:3])}")
    return changes


def _change(
    ours: Opened, output: Output, a: Value, b: Value, detail: str, port: Port | None, arrays: bool = True
) -> Change:
    layer = ours.layers.of(output.op) or ours.layers.of(origin(output).op)
    classes = _top_class(port, a, b) if port else None
    return Change(
        "value",
        "changed",
        a.name,
        f"{detail}; {classes}" if classes else detail,
        () if a.array is None or b.array is None or not arrays else (a.array, b.array),
    ).having(
        layer.name if layer else None,
        label(port) if port else None,
        classes.same / classes.rows if classes else None,
    )


def _top_class(port: Port, a: Value, b: Value) -> Agreement | None:
    return None if a.array is None or b.array is None else agreement(label(port), a.dtype, a.array, b.array)


def _difference(a: Value, b: Value, tolerance: Tolerance) -> tuple[int, str] | None:
    """The first iteration in which two outputs differ, and how."""
    old, new = ([v.array] if v.iterations is None else [*v.iterations, *[v.array] * v.capped] for v in (a, b))
    for turn, (x, y) in enumerate(zip(old, new, strict=False)):
        if x is not None and y is not None and (detail := drift(x, y, tolerance)):
            return turn, f"in iteration {turn}, {detail}" if len(old) > 1 else detail
    if len(old) == len(new):
        return None
    return min(len(old), len(new)), f"it ran {count(len(old), 'time')}, and now runs {count(len(new), 'time')}"
