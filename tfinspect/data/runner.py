"""Running one model on batches of samples: in its own batch size, from its saved state or as a stream."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tfinspect.backends.request import Fed, Job, Request
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.data.stream import Sample, Stream
from tfinspect.feeds.slot import FeedText
from tfinspect.model import Output
from tfinspect.run.evaluation import Value, evaluate
from tfinspect.run.inputs import gather, slot_for
from tfinspect.run.opened import Opened
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import compatible, shape_text

Rows = Sequence[Mapping[Output, Fed]]  # the feeds of each sample


class Runner:
    """`request` has the feeds that are the same for all samples. `carry` maps outputs to the inputs that they feed."""

    def __init__(
        self,
        opened: Opened,
        request: Request,
        is_stream: bool,
        carry: Mapping[Output, Output],
        unbatched: Collection[Output],
    ) -> None:
        self.opened, self.request, self._carry, self._unbatched = opened, request, carry, unbatched
        self._is_stream = is_stream or bool(carry)
        self._steady: dict[Output, Fed] | None = None  # the other feeds, which the first sample settles
        self._carried: dict[Output, Fed] = {}
        self._has_state = self._is_single = False
        self._fixed: int | None = None
        self._job: Job

    @classmethod
    def of(cls, stream: Stream, request: Request | None = None) -> Runner:
        data = stream.data
        return cls(stream.opened, request or stream.request, data.options["stream"], data.carry, stream.unbatched)

    def rows(self, batch: Sequence[Sample]) -> Rows:
        names = self.opened.names
        types = {output: slot_for(names, output).dtype for output in batch[0].feeds}
        return [{output: Fed(array, types[output]) for output, array in sample.feeds.items()} for sample in batch]

    def values(self, rows: Rows) -> list[list[Value]]:
        """For each sample, the value of each fetch, without the batch axis."""
        found: list[list[Value]] = []
        for request, total, size in self.requests(rows):
            values = self.evaluated(request)[: len(self.request.fetches)]
            if odd := [v.name for v in values if size > 1 and (v.array is None or v.array.shape[:1] != (size,))]:
                if self._fixed or self._has_state:
                    raise UsageError(
                        f"{some(odd, 3)} has no row for each sample of a batch of {size}. Name a value that has."
                    )
                self._is_single = True
                return self.values(rows)
            for at in range(total):
                found.append([replace(v, array=_row(v.array, at, size, not self._unbatched)) for v in values])
        return found

    def evaluated(self, request: Request) -> list[Value]:
        values = evaluate(self.opened, replace(request, fetches=[*request.fetches, *self._carry]))
        self.carry_on(
            {output: value.array for output, value in zip(self._carry, values[len(request.fetches) :], strict=True)}
        )
        return values

    def carry_on(self, results: Mapping[Output, Array | None]) -> None:
        for output, target in self._carry.items():
            array, slot = results[output], slot_for(self.opened.names, target)
            if array is None or not compatible(array.shape, slot.shape):
                given = "no value" if array is None else f"the shape {shape_text(array.shape)}"
                raise UsageError(
                    f"{output.name} has {given}, and cannot feed {slot.name}, {shape_text(slot.shape)}. Carry another."
                )
            real = output.quantization.to_real(array) if output.quantization and array.dtype.kind in "iu" else array
            stored = (
                slot.quantization.to_stored(real, slot.dtype) if slot.quantization else real.astype(slot.dtype.numpy)
            )
            self._carried[target] = Fed(stored, slot.dtype)

    def requests(self, rows: Rows) -> Iterator[tuple[Request, int, int]]:
        """The runs for some samples, each with how many samples it has, and how many rows with its padding."""
        self.settle(rows[0])
        request = self.request.with_options(shapes={})
        step = 1 if self._is_single else self._fixed or len(rows)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            size = self._fixed or len(part)
            if self._has_state and not self._is_stream:
                self.opened.backend.reset()
            yield replace(request, feeds=self._joined(part, size)), len(part), size

    def settle(self, first: Mapping[Output, Fed]) -> Job:
        """From the first sample: the other feeds, and how many samples a run takes. Returns that sample's job."""
        if self._steady is not None:
            return self._job
        opened, request = self.opened, self.request
        zeros = dict.fromkeys(self._carry.values(), FeedText("zeros"))
        wanted = replace(request, fetches=[*request.fetches, *self._carry], feeds={**zeros, **request.feeds, **first})
        self._job = job = gather(opened, wanted)
        if unread := [output.name for output in first if output not in job.feeds]:
            notes.note(f"This run does not read the samples of {some(unread)}.")
        self._steady = {output: fed for output, fed in job.feeds.items() if output not in first}
        sizes = {shape[0] for o in first if o not in self._unbatched and (shape := self._shape(o)) and shape[0]}
        if len(sizes) > 1:
            raise UsageError(
                f"The inputs have other batch sizes: {some(map(str, sorted(sizes)))}. Give them one, with "
                f"{spelled().name('shapes')}."
            )
        self._fixed, self._has_state = min(sizes, default=None), opened.backend.keeps_state(job)
        shapes = [opened.backend.known_shape(output) for output in request.fetches]
        has_no_batch = any(shape == () or (shape and shape[0] not in (None, self._fixed)) for shape in shapes)
        self._is_single = (
            self._has_state or self._is_stream or bool(self._unbatched) or (has_no_batch and not self._fixed)
        )
        if self._has_state:
            opened.backend.reset()
        return job

    def _shape(self, output: Output) -> Sequence[int | None] | None:
        asked = self.request.options["shapes"].get(output)
        return slot_for(self.opened.names, output, tuple(asked) if isinstance(asked, tuple | list) else None).shape

    def _joined(self, rows: Rows, size: int) -> dict[Output, Fed]:
        """Padding repeats the last sample. Another feed with one row, for an input that takes any number, repeats."""
        feeds = {**(self._steady or {}), **self._carried}
        for output, fed in feeds.items():
            if (
                size > 1
                and fed.array.shape[:1] == (1,)
                and output.op.type == "Placeholder"
                and (self._shape(output) or (1,))[0] is None
            ):
                feeds[output] = fed._replace(array=np.repeat(fed.array, size, 0))
        for output, fed in rows[0].items():
            parts = [row[output].array for row in (*rows, *[rows[-1]] * (size - len(rows)))]
            feeds[output] = fed if size == 1 or output in self._unbatched else fed._replace(array=np.concatenate(parts))
        return feeds


def _row(array: Array | None, at: int, size: int, has_batch: bool) -> Array | None:
    return array[at, ...] if array is not None and has_batch and array.shape[:1] == (size,) else array


def each_sample(stream: Stream, runner: Runner) -> Iterator[tuple[Sample, list[Value]]]:
    for batch, values in stream.results(lambda batch: runner.values(runner.rows(batch))):
        yield from zip(batch, values, strict=True)
