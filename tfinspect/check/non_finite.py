"""`non-finite-weight`: NaN or Inf in a variable or a constant. A value that cannot be read is reported too."""

import math
import re
from collections.abc import Collection, Iterator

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
_ADDING = ("Add", "AddV2", "BiasAdd", "Cast", "Slice", "Transpose", "Select", "SelectV2", "Where")
_SOFTMAX = re.compile(r"(Log)?Softmax|ArgMax|Shape")


def value_findings(backend: Backend, coverage: Coverage, with_variables: bool) -> Iterator[Finding]:
    """Reads the weights, one at a time. Masks pass, and so does an Inf that is only a bound."""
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
            if not stats.nan and _has_harmless_inf(backend, weight):
                continue
            what = some([f"{n:,} {word}" for n, word in ((stats.nan, "NaN"), (stats.inf, "Inf")) if n])
            message = f"The {weight.kind} holds {what}. Training may have diverged: export an earlier checkpoint."
            yield Finding("non-finite-weight", weight.name, message)


def _pieces(backend: Backend, weight: weights.Weight) -> Iterator[Array]:
    yield from backend.pieces_of(weight) if weight.saved else weight.op.attrs["value"].pieces(repeated=False)


def _has_harmless_inf(backend: Backend, weight: weights.Weight) -> bool:
    """A mask is 0 and -Inf, or has a bias in place of the 0 and goes to a softmax. A bound is only compared with."""
    if all(((piece == 0) | (piece == -math.inf)).all() for piece in _pieces(backend, weight)):
        return True
    is_low = not any((piece == math.inf).any() for piece in _pieces(backend, weight))
    if is_low and (uses := _uses(weight.op, _ADDING)) and all(map(_SOFTMAX.fullmatch, uses)):
        return True
    uses = _uses(weight.op, ("Cast",))
    return weight.op.role == "Const" and bool(uses or weight.op.graph.caller) and all(map(_COMPARING.fullmatch, uses))


def _uses(op: Operation, passing: Collection[str]) -> set[str]:
    """The roles of the ops that a weight's elements reach, through those that only move them and those `passing`."""
    uses: set[str] = set()
    stack, seen = [op], {op}
    while stack:
        for link in walks.readers(stack.pop(), cross=True):
            if link.op.role not in SAME_ELEMENTS and link.op.role not in passing:
                uses.add(link.op.role)
            elif link.op not in seen:
                seen.add(link.op)
                stack.append(link.op)
    return uses
