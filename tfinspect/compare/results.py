"""The records that `diff` returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tfinspect.base.viewable import Records, headlined
from tfinspect.compare.measures import Errors
from tfinspect.model import Output
from tfinspect.tensors.arrays import Array

KINDS = ("signature", "op", "weight", "value")  # in the order in which they are listed


@headlined
@dataclass(frozen=True)
class Change:
    """One difference, from our model to the other."""

    kind: str  # one of KINDS, or "cause"
    change: str  # "added", "removed" or "changed"; "same" for an output that agrees over a data set
    name: str
    detail: str
    layer: str | None = None  # the layer that it is in
    # For a value:
    arrays: tuple[Array, ...] = field(default=(), compare=False)  # the two results
    output: str | None = None  # if the model returns it: its key, or else its name
    other: str | None = None  # the other model's name for it
    max_error: float | None = None
    snr_db: float | None = None
    cosine: float | None = None
    top_class_agreement: float | None = None  # for class scores that the model returns: the share of rows, from 0 to 1
    relative: float | None = None  # for a weight: ‖new − old‖ / ‖old‖
    # For an output over a data set:
    samples: int | None = None
    flipped: tuple[str, ...] | None = None  # the samples whose top class differs
    accuracy: float | None = None
    other_accuracy: float | None = None

    @property
    def is_difference(self) -> bool:
        """The row of a cause, or of an output that agrees, is not."""
        return self.change != "same" and self.kind != "cause"


@dataclass(eq=False)
class Pair:
    """A value of our model, and the same value in the other."""

    name: str
    other: str
    layer: str | None
    output: str | None  # if the model returns it: its key, or else its name
    errors: Errors
    agrees: bool
    arrays: tuple[Array, ...] = ()  # both as real numbers, in one layout
    step: float | None = None  # the quantization scale, if it is quantized
    remark: str = ""  # such as "all zeros"
    iteration: int | None = None  # in a loop or a branch: the first that differs, which `errors` then describes
    runs: tuple[int, int] = (1, 1)  # how often each side computed it
    tensors: tuple[Output, ...] = ()  # ours and theirs

    @property
    def snr_db(self) -> float:
        """The signal-to-noise ratio: infinite if the two are equal."""
        return self.errors.snr_db

    @property
    def max_error(self) -> float:
        return self.errors.max_error

    @property
    def cosine(self) -> float | None:
        return self.errors.cosine

    def __repr__(self) -> str:
        return f"<Pair {self.name!r} {self.snr_db:.1f} dB>"


class Fall(NamedTuple):
    """The pair at which the signal-to-noise ratio falls most."""

    pair: Pair
    before_db: float  # the worst ratio among the pairs that it reads
    is_break: bool  # the fall is steeper than the reduced precision explains
    layers: list[str]  # those since the preceding pairs: more than one if the converter has fused them
    has_other_weights: bool = False  # there, the conversion's weights are not the model's in another form


class Conversion(NamedTuple):
    pairs: list[Pair]  # in dependency order
    unpaired: int  # how many of the conversion's inner values have no match
    fall: Fall | None  # None if the outputs agree

    def __repr__(self) -> str:
        return f"<Conversion: {len(self.pairs):,} pairs, {self.unpaired:,} unpaired>"


class ChangeList(Records[Change]):
    """What `diff` found."""

    conversion: Conversion | None = None  # against a conversion: every pair, those that agree too
    passes: bool | None = None  # over a data set, if gates were given: whether it meets them
    worst_sample: str | None = None  # over a data set: the one that the inner values are from

    @property
    def differs(self) -> bool:
        """The verdict."""
        return any(each.is_difference for each in self) if self.passes is None else not self.passes
