"""The samples of a data set in batches: read in threads while the model runs, with progress, and past bad ones."""

from __future__ import annotations

import itertools
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from tfinspect.backends.options import DataOptions
from tfinspect.backends.request import Request
from tfinspect.base import notes
from tfinspect.base.errors import Interrupted, RunError, UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import brief, count, some
from tfinspect.data.sources import Source, source_for
from tfinspect.feeds import from_file
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import FeedFile, FeedText, Slot, UnfitError
from tfinspect.model import Output
from tfinspect.run.inputs import input_name, reading_of, slot_for
from tfinspect.run.opened import Opened
from tfinspect.run.real_numbers import stored_feed
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import checked_shape, compatible, merged

Result = TypeVar("Result")
_BATCH, _BATCH_BYTES = 32, 32 << 20
_END = object()


class Data(NamedTuple):
    """A data set as the user gave it, with the inputs resolved. A source for the one open input has the key None."""

    sources: Mapping[Output | None, object]
    options: DataOptions
    carry: Mapping[Output, Output] = {}
    find_input: Callable[[str], Output] | None = None  # for samples that are mappings


class Sample(NamedTuple):
    name: str
    number: int
    feeds: Mapping[Output, Array]  # each with a batch axis of 1, unless the input has none
    truth: object = None  # if the sample came with one


class Stream:
    """`unbatched` holds the inputs that turn out to have no batch axis, and so take one sample at a time."""

    def __init__(self, opened: Opened, request: Request, data: Data) -> None:
        self.opened, self.request, self.data, self._options = opened, request, data, data.options
        self._reading = reading_of(request.options)
        for name, number in (
            ("batch", data.options["batch"]),
            ("limit", data.options["limit"]),
            ("hop", data.options["hop"]),
        ):
            if number is not None and number < 1:
                raise UsageError(f"{spelled().name(name)} is {number}. Give 1 or more.")
        self._open: list[Output] | None = None
        self._slots: dict[Output, Slot] = {}
        self.sources: dict[Output | None, Source] = {}
        for output, given in data.sources.items():
            is_open = output is None and not isinstance(
                given, str | os.PathLike | np.ndarray
            )  # its samples may name inputs
            slot = self._slot(output or self._open_inputs(is_open)[0])
            self.sources[output] = source_for(given, slot, self._reading, data.options["hop"])
        self.first = next(iter(self.sources.values()))
        for source in self.sources.values():
            self.refuse_other_count(source)
        self.total = min(filter(None, (self.first.total, data.options["limit"])), default=None)
        self.unbatched: set[Output] = set()
        self.done, self.skipped = 0, 0
        self._first_bad = ""

    def refuse_other_count(self, source: Source) -> None:
        if None not in (self.first.total, source.total) and source.total != self.first.total:
            raise UsageError(
                f"{self.first.shown} has {count(self.first.total or 0, 'sample')}, but {source.shown} has "
                f"{source.total:,}. Give one for each sample."
            )

    def names(self) -> list[str]:
        rows = itertools.islice(self.first.values(), self._options["limit"])
        total = sum(1 for _ in rows) if self.first.total is None else self.total or 0
        return list(self.first.names[:total] if self.first.names else map(str, range(total)))

    def path_of(self, name: str) -> str:
        """A sample as a feed, if it is a file."""
        return str(self.first.folder / name) if self.first.folder else ""

    def results(
        self, run: Callable[[Sequence[Sample]], Result], size: int = _BATCH, keep: Callable[[int], bool] | None = None
    ) -> Iterator[tuple[Sequence[Sample], Result]]:
        """Each batch with what `run` gives for it. If that fails, its samples run one by one, to name the bad one."""
        start = time.monotonic()
        with notes.progress("Running") as task:
            is_in_order = self._options["stream"] or self.data.carry  # then no sample may run twice
            for batch in self._batches(1 if is_in_order else self._options["batch"] or size, keep):
                yield from self._tried(run, batch)
                rate = (seen := self.done + self.skipped) / max(time.monotonic() - start, 1e-9)
                task.label = f"{count(seen, 'sample')}, {rate:,.0f} a second"
                if self.total and not keep:
                    left = round((self.total - seen) / rate)
                    task.label, task.fraction = f"{task.label}, {left // 60}:{left % 60:02} left", seen / self.total
        if self.skipped:
            notes.note(f"Skipped {count(self.skipped, 'bad sample')}. The first: {self._first_bad}")
        if not self.done:
            raise UsageError(f"{self.first.shown} has no sample that can be used. Check what the input takes, with io.")

    @contextmanager
    def keeping(self, partial: Callable[[], object]) -> Iterator[None]:
        """On Ctrl-C in this block, raise Interrupted with the result so far."""
        try:
            yield
        except KeyboardInterrupt:
            if not self.done:
                raise
            notes.note(f"Interrupted. These are partial figures, for the first {count(self.done, 'sample')}.")
            raise Interrupted(partial()) from None

    def _tried(
        self, run: Callable[[Sequence[Sample]], Result], batch: list[Sample]
    ) -> Iterator[tuple[list[Sample], Result]]:
        try:
            result = run(batch)
        except RunError as error:
            if len(batch) == 1:
                self._bad(RunError(f"The sample {batch[0].name} does not run. {error}"))
            for sample in batch if len(batch) > 1 else ():
                yield from self._tried(run, [sample])
        else:
            yield batch, result
            self.done += len(batch)

    def _bad(self, error: UsageError | RunError) -> None:
        if not self._options["skip_bad"]:
            advice = f" {spelled().option('skip_bad')} goes on past such samples." if self.total != 1 else ""
            raise type(error)(f"{error}{advice}") from None
        self.skipped, self._first_bad = self.skipped + 1, self._first_bad or str(error)

    def _batches(self, size: int, keep: Callable[[int], bool] | None) -> Iterator[list[Sample]]:
        """A batch ends early where the shapes change, or where it would be very large."""
        batch: list[Sample] = []
        for sample in self._samples(min(2 * size, 2 * _BATCH), keep):
            shapes = [{output: array.shape for output, array in each.feeds.items()} for each in (sample, *batch[:1])]
            if shapes[0] != shapes[-1]:
                yield batch
                batch = []
            batch.append(sample)
            is_large = sum(array.nbytes for array in sample.feeds.values()) * len(batch) >= _BATCH_BYTES
            if len(batch) >= size or (is_large and not self._options["batch"]):
                yield batch
                batch = []
        yield from [batch] if batch else []

    def _samples(self, ahead: int, keep: Callable[[int], bool] | None) -> Iterator[Sample]:
        rows = itertools.zip_longest(*(source.values() for source in self.sources.values()), fillvalue=_END)
        numbered = (
            each for each in enumerate(itertools.islice(rows, self._options["limit"])) if not keep or keep(each[0])
        )
        spelling, waiting, is_first = spelled(), deque[Future[tuple[Sample, list[str]]]](), True
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            while True:
                waiting += [
                    pool.submit(self._read, spelling, *each)
                    for each in itertools.islice(numbered, ahead - len(waiting))
                ]
                if not waiting:
                    return
                try:
                    sample, remarks = waiting.popleft().result()
                except UnfitError as error:
                    self._bad(UsageError(str(error)))
                    continue
                for remark in remarks if is_first else ():
                    notes.note(remark)
                is_first = False
                yield sample

    def _read(self, spelling: notes.Spelling, number: int, row: Sequence[object]) -> tuple[Sample, list[str]]:
        """It runs in a thread. Also returns the notes, which only the first sample shows."""
        if any(value is _END for value in row):
            raise UsageError(
                f"One source ends after {count(number, 'sample')}, and another goes on. Give as many for each."
            )
        name, feeds, truth = self.first.names[number] if self.first.names else str(number), {}, None
        with notes.collected(spelling) as remarks:
            for key, value in zip(self.sources, row, strict=True):
                value, truth = (
                    value if type(value) is tuple and len(value) == 2 and not np.isscalar(value[0]) else (value, truth)
                )
                for output, part in self._parts(key, value):
                    try:
                        feeds[output] = self._array(output, part() if callable(part) else part)
                    except UsageError as error:
                        raise UnfitError(
                            f"The sample {name} cannot be used. {str(error)[:1].upper()}{str(error)[1:].rstrip('.')}."
                        ) from None
        return Sample(name, number, feeds, truth), [each for each in remarks if "gains a batch" not in each]

    def _parts(self, output: Output | None, value: object) -> Iterable[tuple[Output, object]]:
        if output:
            return [(output, value)]
        inputs = self._open_inputs(is_several=isinstance(value, Mapping))
        if isinstance(value, Mapping) and self.data.find_input and not self._slot(inputs[0]).features():
            return [(self.data.find_input(name), part) for name, part in value.items()]
        return [(inputs[0], value)]

    def _array(self, output: Output, value: object) -> Array:
        whole, options = self._slot(output), self.request.options.copy()
        shape = merged(whole.asked, whole.shape)
        value = FeedText(f"@{os.fspath(value)}") if isinstance(value, os.PathLike) else value
        has_batch = shape != ()
        if isinstance(value, FeedText | FeedFile):
            is_picture = isinstance(value, FeedFile) or value.text.lower().endswith(from_file.PICTURE_NAMES)
            has_batch &= not (shape and is_picture and len(shape) == 3 and (shape[2] in (1, 3, 4) or shape[0] == 3))
            has_batch &= not (shape and len(shape) == 1 and whole.dtype.kind != "S")
        elif not isinstance(value, Mapping):
            value = np.asarray(value, object if isinstance(value, list | str | bytes) else None)
            options["real"] |= value.dtype.kind == "f"  # quantized integers cannot be meant
            value, has_batch = _with_batch(value, shape)
        if not has_batch:
            self.unbatched.add(output)
        slot = whole._replace(shape=(1, *shape[1:]), asked=None) if shape and has_batch else whole
        array = stored_feed(output, slot, options, lambda each: array_for(value, each, self._reading))
        return array[None] if shape is None and isinstance(value, FeedText | FeedFile) else array

    def _slot(self, output: Output) -> Slot:
        if output not in self._slots:
            asked = self.request.options["shapes"].get(output)
            self._slots[output] = slot_for(self.opened.names, output, None if asked is None else checked_shape(asked))
        return self._slots[output]

    def _open_inputs(self, is_several: bool) -> list[Output]:
        if self._open is None:
            taken = {*self.request.feeds, *filter(None, self.data.sources), *self.data.carry.values()}
            self._open = self.opened.backend.demand(self.request.fetches, taken, self.request.options["allow"]).missing
        if len(self._open) != 1 and not (is_several and self._open):
            names = [input_name(self.opened.names, output) for output in self._open]
            problem = f"The samples could be for {some(names)}" if names else "No input is left for the samples"
            raise UsageError(
                f"{problem}. Name theirs, as in {spelled().data(brief(next(iter(names), 'INPUT')), 'SOURCE')}"
            )
        return self._open


def _with_batch(value: Array, shape: Sequence[int | None] | None) -> tuple[Array, bool]:
    """One sample's array as the input takes it, and whether that has a batch axis. A flat row gets its shape."""
    if shape is None or (compatible(value.shape, tuple(shape[1:])) and shape):
        return value[None], True
    if shape and compatible(value.shape, (1, *shape[1:])):
        return value, True
    sizes = [-1 if size is None else size for size in shape[1:]]
    is_flat = value.ndim <= 1 or [n for n in value.shape if n != 1] == [n for n in sizes if n != 1]
    if compatible(value.shape, tuple(shape)) or (not shape and value.size == 1):
        return value.reshape(value.shape if shape else ()), False
    if is_flat and (value.size == math.prod(sizes) or (sizes.count(-1) == 1 and value.size % math.prod(sizes) == 0)):
        return value.reshape(1, *sizes), True
    return value[None], True
