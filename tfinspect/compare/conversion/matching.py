"""Matching each inner tensor of a conversion to one of the original: candidates by name, then the closest by value."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfinspect.compare.conversion.candidates import Candidates, ConvertedValue
from tfinspect.compare.elementwise import measure
from tfinspect.model import Output
from tfinspect.tensors.arrays import Array

_RECOGNISABLE_DB = 12  # two unrelated values do not come this close


class Match(NamedTuple):
    output: Output  # of the original
    converted: Array  # the conversion's value, in that output's layout
    snr_db: float


class InnerMatcher:
    """A tensor's candidates come from its names. If it was renamed, they are the inputs of its consumers' matches."""

    def __init__(
        self,
        values: Sequence[Output],
        steps: Sequence[ConvertedValue],
        inputs: Mapping[Output, Output],
        channels_first: bool,
    ) -> None:
        """`values` are the original's, `steps` the conversion's, and `inputs` maps its inputs to the original's."""
        self._candidates = candidates = Candidates(values, steps)
        self._steps, self._channels_first = steps, channels_first
        self._named: dict[Output, list[list[Output]]] = {}
        self._read: dict[Output, list[Output]] = {}
        for step in steps:
            given = inputs.get(step.reads[0]) if step.is_cast and step.reads else None
            if named := [[given]] if given else candidates.named(step):
                self._named[step.output] = named
        nameless = {step.output for step in steps} - self._named.keys()
        for step in steps:
            for value in filter(nameless.__contains__, step.reads) if step.output in self._named else ():
                self._read.setdefault(value, []).extend(candidates.read_by(self._named[step.output][0]))

    @property
    def converted_outputs(self) -> list[Output]:
        """The conversion's tensors whose values `matches` needs."""
        return [*self._named, *self._read]

    @property
    def original_outputs(self) -> list[Output]:
        named = (self._candidates.with_fused([v for values in each for v in values]) for each in self._named.values())
        return [value for values in (*named, *self._read.values()) for value in values]

    def matches(self, original: Mapping[Output, Array], converted: Mapping[Output, Array]) -> dict[Output, Match]:
        found = {o: self._by_name(original, converted[o], each) for o, each in self._named.items() if o in converted}
        for output, among in self._read.items():
            best = self._closest(original, converted[output], among) if output in converted else None
            found[output] = best if best and best.snr_db >= _RECOGNISABLE_DB and best.converted.any() else None
        for step in self._steps:  # both parts of an op that was split have its name, and the first is not its value
            before, after = found.get(step.reads[0]) if step.reads else None, found.get(step.output)
            if before and after and before.output == after.output and before.snr_db < after.snr_db:
                found[step.reads[0]] = None
        return {output: match for output, match in found.items() if match}

    def _by_name(
        self, original: Mapping[Output, Array], array: Array, named: Sequence[Sequence[Output]]
    ) -> Match | None:
        """The closest candidate. If none is close, the last of the ops that were fused into the tensor."""
        every = [value for values in named for value in values]
        best = self._closest(original, array, self._candidates.with_fused(every), strict_shapes=False)
        if best is None or best.snr_db >= _RECOGNISABLE_DB:
            return best
        last = self._candidates.last_of(named[0][0], every)
        return self._closest(original, array, self._candidates.with_fused([last]))

    def _closest(
        self, original: Mapping[Output, Array], array: Array, among: Sequence[Output], strict_shapes: bool = True
    ) -> Match | None:
        """The first one wins a tie. With `strict_shapes`, only the layouts that the shapes confirm are tried."""
        matches = (
            Match(output, arranged, measure(original[output], arranged).snr_db)
            for output in among
            if output in original
            for arranged, is_confirmed in arrangements(array, original[output].shape, self._channels_first)
            if is_confirmed or not strict_shapes
        )
        return max(matches, key=lambda match: match.snr_db, default=None)


def arrangements(array: Array, shape: tuple[int, ...], channels_first: bool) -> Iterator[tuple[Array, bool]]:
    """Each way to reshape or transpose an array to `shape`, and whether the two shapes alone confirm it."""
    if array.size != math.prod(shape):
        return
    for each in [array, np.moveaxis(array, 1, -1)] if channels_first and array.ndim > 2 else [array]:
        lengths = [[length for length in sizes if length != 1] for sizes in (each.shape, shape)]
        is_confirmed = lengths[0] == lengths[1] or (len(shape) != each.ndim and lengths[0][-1:] == lengths[1][-1:])
        yield each.reshape(shape), is_confirmed
