"""A comparison with a conversion, as the rows of `diff`."""

from collections.abc import Sequence

from tfinspect.compare.conversion.record import Conversion, Pair
from tfinspect.compare.interface import label
from tfinspect.compare.record import Change
from tfinspect.compare.top_class import agreement
from tfinspect.signatures.ports import Port
from tfinspect.tensors import dtypes


def changes_of(found: Conversion, lost: Sequence[Port]) -> list[Change]:
    """The outputs decide: if they all agree, no inner value is a change."""
    gone = [Change("signature", "removed", label(port), "the conversion lacks this output") for port in lost]
    return gone + [_change(pair) for pair in found.pairs if found.fall and not pair.agrees]


def _change(pair: Pair) -> Change:
    is_scores = pair.output and pair.arrays[0].dtype.kind == "f"
    classes = agreement(pair.output or "", dtypes.FLOAT32, *pair.arrays) if is_scores else None
    parts = [f"{pair.snr_db:.1f} dB, off by up to {pair.max_error:.3g}", pair.remark, str(classes or "")]
    change = Change("value", "changed", pair.name, "; ".join(filter(None, parts)), pair.arrays)
    change.other, change.max_error, change.snr_db, change.cosine = pair.other, pair.max_error, pair.snr_db, pair.cosine
    return change.having(pair.layer, pair.output, classes.same / classes.rows if classes else None)
