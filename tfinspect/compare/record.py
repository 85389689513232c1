"""What `diff` reports."""

from typing import Any, NamedTuple

from tfinspect.compare.conversion.record import Conversion
from tfinspect.tensors.arrays import Array
from tfinspect.viewable import Records, headlined

KINDS = ("signature", "op", "weight", "value")  # in the order in which they are listed


class _Fields(NamedTuple):
    kind: str  # one of KINDS
    change: str  # "added", "removed" or "changed"
    name: str
    detail: str
    arrays: tuple[Array, ...] = ()  # for a value: the two results


@headlined
class Change(_Fields):
    """One difference, from our model to theirs. It unpacks to five fields, and has the rest as attributes only."""

    layer: str | None = None  # the layer that it lies in
    output: str | None = None  # for a value that the model returns: its key, or else its name
    top_class_agreement: float | None = None  # for class scores that it returns: the share of rows, from 0 to 1
    # Against a conversion: its name for the value, and how far the two are apart.
    other: str | None = None
    max_error: float | None = None
    snr_db: float | None = None
    cosine: float | None = None

    def having(
        self, layer: str | None = None, output: str | None = None, top_class_agreement: float | None = None
    ) -> "Change":
        """The same change, with these attributes set."""
        self.layer, self.output, self.top_class_agreement = layer, output, top_class_agreement
        return self

    def reworded(self, **fields: str) -> "Change":
        values: dict[str, Any] = {**self._asdict(), **fields}
        vars(made := Change(**values)).update(vars(self))
        return made


class ChangeList(Records[Change]):
    """What `diff` found."""

    conversion: Conversion | None = None  # against a conversion: every pair, those that agree too
