"""`non-finite-weight`: NaN or Inf in a variable or a constant. A value that cannot be read is reported too."""

import re
from collections.abc import Iterator

from tfinspect.backends.base import Backend
from tfinspect.backends.findings import Finding
from tfinspect.base.errors import MissingWeightsError, ReadError
from tfinspect.base.text import some
from tfinspect.graph import walks, weights
from tfinspect.graph.coverage import Coverage
from tfinspect.graph.traits import SAME_ELEMENTS
from tfinspect.model import Operation
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.stats import stats_of_pieces

_COMPARING = re.compile(r"M(in|ax)imum|ClipByValue|(Less|Greater|Not)?(Equal)?|(Lower|Upper)Bound|Shape")


def value_findings(backend: Backend, coverage: Coverage, with_variables: bool) -> Iterator[Finding]:
    """Reads the weights, one at a time. Masks of 0 and -Inf pass, and so does an Inf that is only a bound."""
    import numpy as np

    for weight in weights.weights_among(coverage.ops):
        if weight.kind == "variable":
            if not with_variables or weight.op.graph is not backend.stored.graph:
                continue
            weight = backend.located(weight)
        is_real = weight.dtype is not None and weight.dtype.kind in "fc" and weight.shape != ()
        if not weight.saved and (weight.kind == "variable" or not is_real):
            continue
        try:
            # Every piece is read, as only the last can show a wrong checksum.
            is_sound = all([not is_real or np.isfinite(piece).all() for piece in _pieces(backend, weight)])  # noqa: C419
        except (MissingWeightsError, ReadError) as error:
            rule = "missing-weights" if isinstance(error, MissingWeightsError) else "invalid-op"
            yield Finding(rule, weight.name, str(error))
            with_variables &= not weight.saved
            continue
        if not is_sound:
            stats = stats_of_pieces(_pieces(backend, weight))
            is_mask = all(((piece == 0) | (piece == -np.inf)).all() for piece in _pieces(backend, weight))
            if is_mask or (not stats.nan and _is_bound(weight.op)):
                continue
            what = some([f"{n:,} {word}" for n, word in ((stats.nan, "NaN"), (stats.inf, "Inf")) if n])
            message = f"The {weight.kind} holds {what}. Training may have diverged: export an earlier checkpoint."
            yield Finding("non-finite-weight", weight.name, message)


def _pieces(backend: Backend, weight: weights.Weight) -> Iterator[Array]:
    yield from backend.pieces_of(weight) if weight.saved else weight.op.attrs["value"].pieces(repeated=False)


def _is_bound(op: Operation) -> bool:
    """Whether a constant is only clipped to or compared with, so that an Inf in it means "no limit"."""
    uses: set[str] = set()
    stack, seen = [op], {op}
    while stack:
        for link in walks.readers(stack.pop(), cross=True):
            if link.op.role not in SAME_ELEMENTS and link.op.role != "Cast":
                uses.add(link.op.role)
            elif link.op not in seen:
                seen.add(link.op)
                stack.append(link.op)
    return op.role == "Const" and bool(uses or op.graph.caller) and all(map(_COMPARING.fullmatch, uses))
