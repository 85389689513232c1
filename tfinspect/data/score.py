"""How well a model's output meets the truth, over a data set."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.viewable import headlined
from tfinspect.data.runner import Runner, each_sample
from tfinspect.data.stream import Stream
from tfinspect.data.truth import Entry, Truth
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text

_WORST = 20


class ClassScore(NamedTuple):
    name: str
    samples: int
    correct: int


class Confusion(NamedTuple):
    truth: str
    predicted: str
    count: int  # type: ignore[assignment]


class Miss(NamedTuple):
    """A sample that the model gets wrong. For real values, `score` is its mean absolute error."""

    sample: str
    truth: object
    predicted: object
    score: float | None  # what the model gave the class that it predicted
    path: str = ""  # of its file, if it has one


@headlined
@dataclass
class Score:
    """For classes it has `accuracy`, and for real values `mae` and `rmse`."""

    samples: int
    accuracy: float | None = None
    top5: float | None = None  # None if the output is a class, and no scores
    mae: float | None = None
    rmse: float | None = None
    classes: list[ClassScore] = field(default_factory=list)
    confusions: list[Confusion] = field(default_factory=list)  # the commonest first
    worst: list[Miss] = field(default_factory=list)
    skipped: int = 0
    partial: bool = False  # the run was interrupted


class Tally:
    """Adds up one output's results. Its memory does not grow with the samples."""

    def __init__(self, truth: Truth) -> None:
        self._truth, self._samples, self._top5, self._nan = truth, 0, 0, 0
        self._errors = np.zeros(3)  # absolute, squared, and the number of elements
        self._has_scores = False
        # One score is a probability if all lie from 0 to 1, and else a logit. That shows only at the end.
        self._is_probability = True
        self._pairs: dict[float, Counter[tuple[int, int | None]]] = {0.5: Counter(), 0: Counter()}
        self._worst: dict[float, list[tuple[float, int, Miss]]] = {0.5: [], 0: []}

    def add(self, name: str, entry: Entry, output: Array | None) -> None:
        if output is None or output.dtype == object or not output.size:
            raise UsageError(f"For the sample {name}, the output has no numbers to score. Name one that has.")
        if self._truth.is_real is None:
            self._truth.settle(entry, output)
        self._samples += 1
        if self._truth.is_real:
            self._add_values(name, entry, output)
            return
        if (output.size not in output.shape and output.ndim) or (output.dtype.kind in "iu" and output.size > 1):
            raise UsageError(
                f"The output is {output.dtype} {shape_text(output.shape)} for a sample, which is no list of class "
                "scores. Name one that is."
            )
        scores, is_class = output.ravel().astype(np.float64), output.dtype.kind in "iub"
        truth = self._truth.class_of(entry, name, None if is_class else max(len(scores), 2))
        is_nan, self._has_scores = bool(np.isnan(scores).any()), not is_class
        self._nan += is_nan
        self._top5 += not is_nan and bool(len(scores) == 1 or truth in np.argsort(-scores, kind="stable")[:5])
        self._is_probability &= is_nan or is_class or len(scores) > 1 or bool(0 <= scores[0] <= 1)
        for threshold in self._pairs:
            predicted = None if is_nan else int(scores[0]) if is_class else class_in(scores, threshold)
            self._pairs[threshold][truth, predicted] += 1
            if predicted != truth:
                score = None if is_class or is_nan else float(scores.max())
                margin = math.inf if score is None else abs(score - (scores[truth] if len(scores) > 1 else threshold))
                self._keep(threshold, margin, Miss(name, truth, predicted, score))

    def result(self, path_of: Callable[[str], str] = lambda _: "") -> Score:
        threshold, total = 0.5 if self._is_probability else 0, self._samples
        worst = [miss._replace(path=path_of(miss.sample)) for *_, miss in sorted(self._worst[threshold], reverse=True)]
        if self._truth.is_real:
            absolute, squared, elements = map(float, self._errors)
            return Score(total, mae=absolute / elements, rmse=math.sqrt(squared / elements), worst=worst)
        if self._nan:
            notes.note(f"The output has NaN for {self._nan:,} of the samples, which count as wrong.")
        pairs, names = self._pairs[threshold], self._truth.names

        def named(number: object) -> str:
            return (
                "NaN"
                if number is None
                else names[number]
                if isinstance(number, int) and 0 <= number < len(names)
                else str(number)
            )

        sizes: Counter[int] = Counter()
        for (truth, _), times in pairs.items():
            sizes[truth] += times
        return Score(
            total,
            accuracy=sum(pairs[truth, truth] for truth in sizes) / total,
            top5=self._top5 / total if self._has_scores else None,
            classes=[ClassScore(named(truth), sizes[truth], pairs[truth, truth]) for truth in sorted(sizes)],
            confusions=[Confusion(named(a), named(b), times) for (a, b), times in pairs.most_common() if a != b],
            worst=[miss._replace(truth=named(miss.truth), predicted=named(miss.predicted)) for miss in worst],
        )

    def _add_values(self, name: str, entry: Entry, output: Array) -> None:
        if isinstance(entry, str) or np.squeeze(entry).shape not in (np.squeeze(output).shape, (output.size,)):
            given = "a name" if isinstance(entry, str) else shape_text(entry.shape)
            raise UsageError(
                f"For the sample {name} the truth is {given}, and the output {shape_text(output.shape)}. "
                "Give whole class numbers, or values in the output's shape."
            )
        gaps = np.abs(output.ravel().astype(np.float64) - entry.ravel())
        self._errors += gaps.sum(), np.square(gaps).sum(), gaps.size
        truth, predicted = (
            None if e.size > 16 else e.ravel().tolist() if e.size > 1 else e.item() for e in (entry, output)
        )
        mean = float(gaps.mean())
        self._keep(0.5, math.inf if math.isnan(mean) else mean, Miss(name, truth, predicted, mean))

    def _keep(self, threshold: float, badness: float, miss: Miss) -> None:
        heapq.heappush(self._worst[threshold], (badness, -self._samples, miss))
        if len(self._worst[threshold]) > _WORST:
            heapq.heappop(self._worst[threshold])


def class_in(scores: Array, threshold: float) -> int:
    return int(scores.argmax() if scores.size > 1 else scores.item() > threshold)


def score(stream: Stream, given: object, labels: Sequence[str]) -> Score:
    """Of the one fetch of the stream's request. `given` is the source of the truth, if there is one."""
    truth = Truth(given, stream, labels)
    tally = Tally(truth)
    runner = Runner.of(stream, stream.request.with_options(real=True))  # for results: the stream reads the feeds

    def result(is_partial: bool = False) -> Score:
        return replace(tally.result(stream.path_of), skipped=stream.skipped, partial=is_partial)

    with stream.keeping(lambda: result(is_partial=True)):
        for sample, [value] in each_sample(stream, runner):
            tally.add(sample.name, truth.of(sample), value.array)
    return result()
