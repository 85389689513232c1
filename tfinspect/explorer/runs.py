"""The explorer's feeds, and the values that they give. Most of it waits for a backend, so it runs in the background."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from tfinspect.api.model import Model
from tfinspect.api.records import Feed
from tfinspect.backends.options import FeedOptions, RunOptions
from tfinspect.base import notes
from tfinspect.base.errors import Error, MissingFeedsError, UsageError
from tfinspect.base.text import brief, some
from tfinspect.commands.options import as_typed
from tfinspect.explorer.outline import Item, Outline
from tfinspect.graph.calls import origin
from tfinspect.graph.weights import Weight
from tfinspect.layers.layer import Layer
from tfinspect.model import Output
from tfinspect.tensors.arrays import Array

if TYPE_CHECKING:  # these need NumPy, for which the first screen does not wait
    from tfinspect.run.evaluation import Value
    from tfinspect.run.profiling import Profile
    from tfinspect.run.tracing import Trace

FILLS = ("zeros", "ones", "random")
_KEPT_BYTES = 256 << 20


class Result(NamedTuple):
    """What there is to show for a layer or an op."""

    value: Value | None = None
    remark: str = ""
    weight: Weight | None = None  # if the value is that of a weight, as it is stored
    has_failed: bool = False
    other: Value | None = None  # the second model's
    nearness: str = ""  # of the two, in words


class Match(NamedTuple):
    """The second model's value for one of ours, in our layout."""

    name: str
    snr_db: float
    array: Array


class Runs:
    def __init__(self, model: Model, how: RunOptions, is_shared: bool = False, other: Model | None = None) -> None:
        """`is_shared`: others have used the model, and will again, as the REPL does."""
        self.model, self.how, self.is_shared = model, how, is_shared
        self.feeds = {feed.output: feed for feed in model.feeds()}
        self.typed: set[Output] = set()  # the feeds that are the explorer's own
        self._has_own_state = is_shared  # variables may hold other values than the stored ones
        self._kept: dict[Output, Value] = {}
        self.other = other
        self._matches: dict[Output, Match] | None = None

    @property
    def reading(self) -> FeedOptions:
        """The options that decide how a feed is read."""
        return cast(FeedOptions, {key: value for key, value in self.how.items() if key in FeedOptions.__annotations__})

    def feed(self, texts: Mapping[str, str]) -> None:
        self.take(self.model.read_feeds(as_typed(texts), **self.reading) if texts else [])

    def take(self, made: Sequence[Feed]) -> None:
        self.feeds = self.feeds | {feed.output: feed for feed in made}
        self.typed = self.typed | {feed.output for feed in made}
        self._forget()

    def enter(self, line: str) -> None:
        """Take what was typed at the prompt: NAME=VALUE, NAME= to forget one, or a word that fills all inputs."""
        name, equals, text = (part.strip() for part in line.partition("="))
        if name in FILLS and not equals:
            self.how = self.how | RunOptions(fill=name)
        elif not (name and equals):
            raise UsageError(f"'{brief(line)}' is no feed. Write NAME=VALUE, or one of {', '.join(FILLS)} for all.")
        elif text:
            self.feed({name: text})
        elif forgotten := [output for output in self.typed if self.feeds[output].name == name]:
            self.typed = self.typed - {*forgotten}
            own = {output: self.feeds[output] for output in self.typed}
            self.feeds = {feed.output: feed for feed in self.model.feeds()} | own
        else:
            raise UsageError(f"{brief(name)} has no feed from here to forget. Give it one, as in {brief(name)}=random.")
        self._forget()

    def result(self, outline: Outline, item: Item, output: Output, is_asked: bool = False) -> Result:
        """A run that changes state is made only if `is_asked`. An unfed layer shows its main weight."""
        try:
            weight = outline.weight(output.op)
            if weight and output not in self.feeds and (weight.kind == "constant" or not self._has_own_state):
                return self._stored(weight)
            if is_asked or output not in self._kept:
                if changed := self.model.changed_by(output, self.feeds):
                    if not is_asked:
                        return Result(remark=f"A run changes {some((op.name for op in changed), 2)}. Press r to run.")
                    self._note_new_state()
                self._keep(output, self.model.run(output, self.feeds, **self.how)[0])
            return self._beside_other(output, self._kept[output])
        except MissingFeedsError as error:
            remark = f"It needs {some(error.names, 3)}. Press f to feed."
        try:
            weights = item.weights if isinstance(item, Layer) else []
            shown = self._stored(max(weights, key=lambda each: each.parameters)) if weights else Result()
        except Error:  # the weight's own row says why
            shown = Result()
        return shown._replace(remark=remark)

    def profile(self) -> Profile:
        self._note_whole_run()
        return self.model.profile(None, self.feeds, **self.how)

    def trace(self) -> list[Trace]:
        self._note_whole_run()
        return self.model.trace(None, self.feeds, **self.how)

    def first_bad(self) -> Trace | None:
        self._note_whole_run()
        return self.model.first_bad(None, self.feeds, **self.how)

    def matches(self) -> dict[Output, Match]:
        """The other model's values, by the origin of ours. Between two TensorFlow models, only those that differ."""
        if self._matches is None and self.other:
            self._note_whole_run()
            with notes.silenced():
                found = self.model.diff(self.other, self.feeds, values=True, **self.how)
            if found.conversion:
                self._matches = {
                    origin(p.tensors[0]): Match(p.other, p.snr_db, p.arrays[1]) for p in found.conversion.pairs
                }
            else:
                rows = (row for row in found if row.kind == "value" and row.arrays)
                self._matches = {
                    origin(self.model.output(r.name)): Match(r.other or "", r.snr_db or 0, r.arrays[1]) for r in rows
                }
        return self._matches or {}

    def _beside_other(self, output: Output, value: Value) -> Result:
        from tfinspect.run.evaluation import Value

        if not self.other or value.iterations is not None:
            return Result(value)
        if match := self.matches().get(origin(output)):
            return Result(value, other=Value(match.name, value.dtype, match.array), nearness=f"{match.snr_db:.0f} dB")
        return Result(value, nearness="no match" if self.other.kind in ("tflite", "onnx") else "equal, or no match")

    def _forget(self) -> None:
        self._kept.clear()
        self._matches = None

    def _stored(self, weight: Weight) -> Result:
        from tfinspect.run.evaluation import Value

        return Result(Value(weight.name, weight.dtype, self.model.weight_value(weight.op)), weight=weight)

    def _note_whole_run(self) -> None:
        if self.model.changed_by(None, self.feeds):
            self._note_new_state()

    def _note_new_state(self) -> None:
        self._has_own_state = True
        self._forget()

    def _keep(self, output: Output, value: Value) -> None:
        self._kept.pop(output, None)
        while self._kept and sum(map(_bytes, [value, *self._kept.values()])) > _KEPT_BYTES:
            del self._kept[next(iter(self._kept))]
        self._kept[output] = value


def _bytes(value: Value) -> int:
    return sum(array.nbytes for array in (value.array, *(value.iterations or ())) if array is not None)
