"""Picking a converted value's partner among its candidates, by the values themselves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfinspect.compare.conversion import measures
from tfinspect.compare.conversion.candidates import Candidates
from tfinspect.model import Output
from tfinspect.tensors.arrays import Array

_RECOGNISABLE_DB = 12  # two unrelated values do not come this close


class Match(NamedTuple):
    output: Output
    theirs: Array  # in the output's layout
    snr_db: float


class Chooser:
    def __init__(self, candidates: Candidates, values: Mapping[Output, Array], channels_first: bool) -> None:
        self._candidates, self._values, self._channels_first = candidates, values, channels_first

    def partner(self, theirs: Array, named: Sequence[Sequence[Output]]) -> Match | None:
        """The closest candidate. A value that is close to none is held to the op of its own name, or one fused in."""
        every = [value for values in named for value in values]
        best = self.closest(theirs, self._candidates.with_fused(every), surely_shaped=False)
        if best is None or best.snr_db >= _RECOGNISABLE_DB:
            return best
        own = self._candidates.with_fused(named[0][:1])
        last = next(value for value in reversed(own) if value in every)
        return self.closest(theirs, self._candidates.with_fused([last]), surely_shaped=True)

    def recognised(self, theirs: Array, among: Sequence[Output]) -> Match | None:
        """The closest, but only if the value itself shows that it is the same."""
        best = self.closest(theirs, among, surely_shaped=True)
        return best if best and best.snr_db >= _RECOGNISABLE_DB and theirs.any() else None

    def closest(self, theirs: Array, among: Sequence[Output], surely_shaped: bool) -> Match | None:
        """Of equally close ones, the first."""
        matches = (
            Match(output, laid, measures.snr_db(ours, laid))
            for output in among
            if (ours := self._values.get(output)) is not None
            for laid, is_sure in measures.layouts(theirs, ours.shape, self._channels_first)
            if is_sure or not surely_shaped
        )
        return max(matches, key=lambda match: match.snr_db, default=None)
