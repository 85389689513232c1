"""Whether a conversion was made from other weights than the model has."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import permutations

import numpy as np

from tfinspect.base.errors import Error
from tfinspect.graph.weights import weights_among
from tfinspect.model import Operation
from tfinspect.run.opened import Opened
from tfinspect.tensors.arrays import Array

_FEWEST = 8  # nonzero elements, from which their signs tell
_RELATED = 0.95  # the share of signs that quantizing and folding a scale leave as they are


def have_other_weights(ops: Sequence[Collection[Operation]], models: Sequence[Opened]) -> bool:
    """Goes by the signs of the largest weight among each side's ops, in any order of its axes. False if in doubt."""
    with suppress(Error):
        ours, theirs = map(_largest, ops, models)
        if ours is not None and theirs is not None and sorted(ours.shape) == sorted(theirs.shape):
            orders = [axes for axes in permutations(range(ours.ndim)) if ours.transpose(axes).shape == theirs.shape]
            return not any(_are_related(ours.transpose(axes), theirs) for axes in orders)
    return False


def _largest(ops: Collection[Operation], model: Opened) -> Array | None:
    weights = [weight for weight in weights_among(ops) if weight.parameters]
    if not weights:
        return None
    weight = max(weights, key=lambda each: each.parameters)
    array, quantization = model.backend.value_of(model.backend.located(weight)), weight.op.output(0).quantization
    array = np.squeeze(quantization.to_real(array) if quantization else array)
    return array if 1 < array.ndim <= 5 else None


def _are_related(ours: Array, theirs: Array) -> bool:
    """A scale that is folded in may be negative, which turns all the signs along one axis."""
    signs = np.sign(ours.astype(np.float32)) * np.sign(theirs.astype(np.float32))
    if (total := np.count_nonzero(signs)) < _FEWEST:
        return True
    along = (np.moveaxis(signs, axis, 0).reshape(signs.shape[axis], -1) for axis in range(signs.ndim))
    return any(np.abs(each.sum(1)).sum() >= _RELATED * total for each in along)
