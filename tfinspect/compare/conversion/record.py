"""What holding a model against its conversion finds."""

from typing import NamedTuple

from tfinspect.tensors.arrays import Array


class Pair(NamedTuple):
    """A value of the model, and the same value in the conversion."""

    name: str
    other: str
    layer: str | None
    output: str | None  # for a value that the model returns: its key, or else its name
    agrees: bool
    snr_db: float  # the signal-to-noise ratio: infinite if the two are equal
    max_error: float
    cosine: float | None  # None where one side is all zeros
    step: float | None  # between neighbouring values, if the conversion quantizes it
    remark: str  # such as "all zeros"; it may be empty
    arrays: tuple[Array, Array]  # both as real numbers, in the model's layout

    def __repr__(self) -> str:
        return f"<Pair {self.name!r} {self.snr_db:.1f} dB>"


class Fall(NamedTuple):
    """The pair at which the signal-to-noise ratio falls most."""

    pair: Pair
    before_db: float  # of the worst pair that it reads
    is_break: bool  # it is a steep fall, and not just the price of the format
    layers: list[str]  # those that lie between: more than one where the conversion has fused them


class Conversion(NamedTuple):
    pairs: list[Pair]  # in the order of the data
    unpaired: int  # how many of the conversion's values have no sure partner
    fall: Fall | None  # None if the outputs agree

    def __repr__(self) -> str:
        return f"<Conversion: {len(self.pairs):,} pairs, {self.unpaired:,} unpaired>"
