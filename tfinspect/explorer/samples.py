"""The samples of `--data` that the explorer steps through. Those on which two models disagree come first."""

from tfinspect.api.model import Model
from tfinspect.backends.options import DataOptions, SampledOptions
from tfinspect.base.errors import UsageError
from tfinspect.explorer.runs import Runs


class Samples:
    def __init__(self, runs: Runs, options: DataOptions) -> None:
        if options.get("stream") or options.get("carry"):
            raise UsageError("explore shows one sample at a time, and keeps no state between them. Use eval for that.")
        self._runs, self.options = runs, options
        self._others = dict(runs.feeds)  # the feeds that are the same for each sample
        self.names = runs.model.samples(self._others, **self._how)
        self._order, self._flipped, self._place = list(range(len(self.names))), set[str](), 0

    @property
    def number(self) -> int:
        """The present sample's place in the data."""
        return self._order[self._place]

    @property
    def title(self) -> str:
        name = self.names[self.number]
        flipped = f"one of {len(self._flipped):,} flipped; " * (name in self._flipped)
        return f"sample {name} ({flipped}{self._place + 1:,} of {len(self.names):,})"

    def put_flipped_first(self, other: Model) -> None:
        rows = self._runs.model.diff(other, self._others, values=True, outputs_only=True, **self._how)
        self._flipped = {name for row in rows for name in row.flipped or ()}
        self._order.sort(key=lambda number: self.names[number] not in self._flipped)

    def step(self, by: int) -> None:
        self._place = (self._place + by) % len(self._order)
        self._runs.take(self._runs.model.read_sample(self.number, self._others, **self._how))

    @property
    def _how(self) -> SampledOptions:
        return {**self._runs.how, **self.options}
