"""The candidates for each inner value of a conversion, and the partner among them once both models have run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tfinspect.compare.conversion.candidates import Candidates
from tfinspect.compare.conversion.choosing import Chooser, Match
from tfinspect.compare.conversion.converted import Step
from tfinspect.model import Output
from tfinspect.tensors.arrays import Array


class Leads:
    """A value is led to by its own names. One that a converter has named anew is led to by those of its readers."""

    def __init__(self, values: Sequence[Output], steps: Sequence[Step], inputs: Mapping[str, Output]) -> None:
        """`values` are the model's, `steps` the conversion's inner ones, and `inputs` pairs the two models' inputs."""
        self.candidates = candidates = Candidates(values, steps)
        self._named: dict[str, list[list[Output]]] = {}
        self._read: dict[str, list[Output]] = {}
        for step in steps:
            given = inputs.get(step.reads[0]) if step.is_cast else None
            if named := [[given]] if given else candidates.named(step):
                self._named[step.name] = named
        nameless = {step.name for step in steps} - self._named.keys()
        for step in steps:
            for name in nameless.intersection(step.reads) if step.name in self._named else ():
                self._read.setdefault(name, []).extend(candidates.read_by(self._named[step.name][0]))

    @property
    def theirs(self) -> list[str]:
        return [*self._named, *sorted(self._read)]

    @property
    def ours(self) -> list[Output]:
        named = (self.candidates.with_fused([v for values in each for v in values]) for each in self._named.values())
        return [value for values in (*named, *self._read.values()) for value in values]

    def matches(self, chooser: Chooser, theirs: Mapping[str, Array]) -> dict[str, Match]:
        found = {name: chooser.partner(theirs[name], each) for name, each in self._named.items() if name in theirs}
        found |= {name: chooser.recognised(theirs[name], each) for name, each in self._read.items() if name in theirs}
        return {name: match for name, match in found.items() if match}
