"""Comparing two models over a data set: errors pooled over all samples, flipped classes, and each side's accuracy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tfinspect.backends.request import Fed, Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import count
from tfinspect.compare import verdict
from tfinspect.compare.elementwise import measure, with_top_class
from tfinspect.compare.measures import Errors, Standard
from tfinspect.compare.results import Change, ChangeList, Conversion, Pair
from tfinspect.compare.runs import Runs
from tfinspect.compare.values import Comparator
from tfinspect.data.runner import Runner
from tfinspect.data.score import Tally
from tfinspect.data.stream import Sample, Stream
from tfinspect.data.truth import Truth
from tfinspect.graph.effects import is_unseeded
from tfinspect.model import Output
from tfinspect.run.evaluation import Value
from tfinspect.run.opened import Opened
from tfinspect.tensors.arrays import Array

_FOR_CAUSES = 16  # samples, besides the worst


class Gates(NamedTuple):
    """If either is given, they alone decide. Both are shares, from 0 to 1."""

    max_accuracy_drop: float | None = None
    min_agreement: float | None = None


class Labelled(NamedTuple):
    stream: Stream
    truth: object  # its source, if the user gave one
    labels: Sequence[str]
    gates: Gates


@dataclass
class _Pooled:
    pair: Pair
    flipped: list[str] = field(default_factory=list)
    tallies: Sequence[Tally] = ()


class SampledComparison:
    def __init__(self, ours: Opened, theirs: Opened, data: Labelled, choices: verdict.Choices) -> None:
        self._models, self._data, self._choices, self._stream = (ours, theirs), data, choices, data.stream
        has_conversion = ours.stored.is_conversion or theirs.stored.is_conversion
        self._standard = choices.standard.for_conversion() if has_conversion else choices.standard
        self._truth = Truth(data.truth, data.stream, data.labels)
        self._ours = Runner.of(data.stream, data.stream.request.with_options(real=True))
        self._pooled: list[_Pooled] = []
        self._worst: tuple[float, Sample] | None = None
        self._spread: list[Sample] = []
        self.runs: Runs
        self._runners: list[Runner] = []

    def add_rows(self, found: ChangeList) -> None:
        stream, every = self._stream, max((self._stream.total or 0) // _FOR_CAUSES, 1)
        with stream.keeping(lambda: ChangeList([*found, *self._rows()])):
            for batch, sides in stream.results(self._run):
                for sample, ours, theirs in zip(batch, *sides, strict=True):
                    self._add(sample, ours, theirs)
                    self._spread += [sample] * (sample.number % every == 0 and len(self._spread) < _FOR_CAUSES)
        outputs = [each.pair for each in self._pooled]
        if not all(pair.agrees for pair in outputs):
            self.runs.refuse_guessed_layout()
            self._add_inner(found)
        found += [*verdict.lost_outputs(self.runs, ""), *self._rows()]
        if self.runs.has_conversion:
            inner = found.conversion or Conversion([], 0, None)
            found.conversion = inner._replace(pairs=[*(pair for pair in inner.pairs if not pair.output), *outputs])
        found.passes = self._passes(found)
        verdict.note_coverage(found.differs, outputs, self.runs.has_conversion or self._choices.outputs_only)
        if self.runs.has_conversion and self._choices.standard == Standard() and found.passes is None:
            verdict.suggest_ratio(self.runs, outputs)

    def requests(self) -> list[Request]:
        """Runs of our model on the worst sample, and on some that are spread over the data."""
        worst = [self._worst[1]] if self._worst else []
        samples = [*worst, *(each for each in self._spread if each.number not in [w.number for w in worst])]
        shapes = [[array.shape for array in each.feeds.values()] for each in samples]
        alike = [each for each, own in zip(samples, shapes, strict=True) if own == shapes[0]]
        notes.note(f"The experiments use {count(len(alike), 'sample')} of {self._stream.done:,}.")
        return [request for request, _, _ in self._ours.requests(self._ours.rows(alike))]

    def runs_on_worst(self) -> Runs:
        assert self._worst
        with notes.silenced():
            return self._runs_for(self._worst[1])

    def _runs_for(self, sample: Sample) -> Runs:
        request = next(self._ours.requests(self._ours.rows([sample])))[0]
        return Runs(*self._models, request, self._choices.pairing._replace(any_batch=not self._stream.unbatched))

    def _run(self, batch: Sequence[Sample]) -> list[list[list[Value]]]:
        rows = self._ours.rows(batch)
        if not self._runners:
            self._start(batch[0])
        with notes.silenced():
            their_rows = [self.runs.their_sample(row, not self._stream.unbatched) for row in rows]
        return [runner.values(each) for runner, each in zip(self._runners, (rows, their_rows), strict=True)]

    def _start(self, first: Sample) -> None:
        """The first sample's runs match the ports, and settle the other feeds of both models."""
        self.runs = runs = self._runs_for(first)
        matched = Comparator(runs, self._standard, False).returned()
        self._pooled = [
            _Pooled(Pair(a.name, b.name, None, label, Errors(), True, tensors=(a, b))) for a, b, label in matched
        ]
        data, ends = self._stream.data, runs.ends
        if unmatched := [each.name for pair in data.carry.items() for each in pair if each not in ends]:
            raise UsageError(
                f"The other model has no port for {unmatched[0]}, so it cannot be carried. Carry an output to an input."
            )
        sampled = {ends.get(output) for output in (*first.feeds, *data.carry.values())}
        steady = {output: _one_row(output, fed) for output, fed in runs.jobs[1].feeds.items() if output not in sampled}
        theirs = replace(runs.jobs[1].request, fetches=[b for _, b, _ in matched], feeds=steady).with_options(real=True)
        carry = {ends[output]: ends[target] for output, target in data.carry.items()}
        ours = replace(
            self._ours.request,
            fetches=[a for a, _, _ in matched],
            seeded=runs.jobs[0].request.seeded if _is_random(runs) else None,
        )
        self._runners = [
            Runner.of(self._stream, ours),
            Runner(
                self._models[1],
                replace(theirs, seeded=ours.seeded),
                data.options["stream"],
                carry,
                [ends[o] for o in self._stream.unbatched if o in ends],
            ),
        ]

    def _add(self, sample: Sample, ours: Sequence[Value], theirs: Sequence[Value]) -> None:
        entry = self._truth.of(sample) if self._truth.exists or sample.truth is not None else None
        ratios = []
        for pooled, a, b in zip(self._pooled, ours, theirs, strict=True):
            pair = pooled.pair
            if a.array is None or b.array is None:
                raise UsageError(f"The output {pair.output} has no array to compare. Extract a model without it.")
            old, new = a.array[None], b.array[None]
            if old.shape != new.shape or self.runs.is_transposed:
                with notes.silenced():
                    new = Comparator(self.runs, self._standard, False).as_ours(pair.output, old, new)
            errors = _with_class(
                with_top_class(measure(old, new, self._standard.tolerance), pair.output or "", old, new), old, new
            )
            pair.errors += errors
            pair.agrees = self._standard.is_met(pair.errors)
            pooled.flipped += [sample.name] * (errors.same_class < errors.rows)
            ratios.append(errors.snr_db)
            if entry is not None and not errors.misfit and pooled is self._scored(ours):
                pooled.tallies = pooled.tallies or [Tally(self._truth), Tally(self._truth)]
                for tally, array in zip(pooled.tallies, (old, new), strict=True):
                    tally.add(sample.name, entry, array[0, ...])
        if not self._worst or min(ratios) < self._worst[0]:
            self._worst = min(ratios), sample

    def _scored(self, values: Sequence[Value]) -> _Pooled | None:
        """The truth is for the only output, or else for the only one that is a list of scores."""
        lists = [
            pooled
            for pooled, value in zip(self._pooled, values, strict=True)
            if value.array is not None and value.array.dtype.kind == "f" and value.array.ndim == 1
        ]
        if len(self._pooled) > 1 and len(lists) != 1 and self._data.truth is not None:
            raise UsageError(
                "The truth could be for several outputs. Extract a model with one, or use score on each model."
            )
        found = self._pooled[0] if len(self._pooled) == 1 else lists[0] if len(lists) == 1 else None
        return found if self._data.truth is not None or found in lists else None

    def _add_inner(self, found: ChangeList) -> None:
        """Where the error shows, in the worst sample."""
        runs = self.runs_on_worst()
        sizes = [{fed.array.shape[:1] for fed in job.feeds.values()} for job in runs.jobs]
        if self._choices.outputs_only or sizes[0] != sizes[1] or any(runs.keep_state) or self._stream.data.carry:
            return
        with notes.silenced():
            rows, _ = verdict.rows_of(runs, self._choices, "", has_rows=False)
        found += [row for row in rows if row.kind == "value" and not row.output]
        found.conversion, found.worst_sample = rows.conversion, self._worst and self._worst[1].name
        notes.aside(
            f"The outputs cover all samples. The values inside are those of the worst one, {found.worst_sample}."
        )

    def _rows(self) -> list[Change]:
        rows = []
        for pooled in self._pooled:
            pair = pooled.pair
            layer = self._models[0].layers.of(pair.tensors[0].op)
            [row] = verdict.changes_of([replace(pair, layer=layer.name if layer else None)], self._standard, "")
            with notes.silenced():
                accuracies = [tally.result().accuracy for tally in pooled.tallies] or [None, None]
            detail = row.detail + (
                f"; the accuracy goes from {accuracies[0]:.1%} to {accuracies[1]:.1%}"
                if accuracies[0] is not None
                else ""
            )
            more = {
                "samples": self._stream.done,
                "flipped": tuple(pooled.flipped),
                "accuracy": accuracies[0],
                "other_accuracy": accuracies[1],
            }
            rows.append(replace(row, change="same" if pair.agrees else "changed", detail=detail, **more))  # type: ignore[arg-type]
        return rows

    def _passes(self, found: ChangeList) -> bool | None:
        drop, agreement = self._data.gates
        drops = [row.accuracy - (row.other_accuracy or 0) for row in found if row.accuracy is not None]
        shares = [1 - len(each.flipped) / self._stream.done for each in self._pooled if each.pair.errors.rows]
        if drop is not None and not drops:
            raise UsageError(
                f"{spelled().name('max_accuracy_drop')} needs true classes. Give {spelled().name('truth')}, or class "
                "folders."
            )
        if agreement is not None and not shares:
            raise UsageError(
                f"{spelled().name('min_agreement')} needs an output of classes. Use {spelled().name('min_snr')} "
                "instead."
            )
        if drop is None and agreement is None:
            return None
        return (drop is None or max(drops) <= drop + 1e-12) and (agreement is None or min(shares) >= agreement - 1e-12)


def _is_random(runs: Runs) -> bool:
    return any(is_unseeded(op) for job in runs.jobs for op in job.demand.ops)


def _one_row(output: Output, fed: Fed) -> Fed:
    """A feed that the first run repeated for its batch, as it was."""
    is_repeated = bool(
        output.op.type == "Placeholder"
        and output.shape
        and output.shape[0] is None
        and (fed.array == fed.array[:1]).all()
    )
    return fed._replace(array=fed.array[:1]) if is_repeated else fed


def _with_class(errors: Errors, old: Array, new: Array) -> Errors:
    """One integer is a class, and one probability decides between two."""
    if errors.rows or errors.misfit or old.size != 1 or old.dtype == object:
        return errors
    if errors.is_exact:
        return replace(errors, rows=1, same_class=int(errors.is_within_tolerance))
    return (
        replace(errors, rows=1, same_class=int(np.all((old > 0.5) == (new > 0.5)))) if 0 <= old.item() <= 1 else errors
    )
