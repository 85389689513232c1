"""How often two models' class scores choose the same class."""

from typing import NamedTuple

import numpy as np

from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.text import count


class Agreement(NamedTuple):
    same: int
    rows: int

    def __str__(self) -> str:
        return f"the top class agrees in {self.same:,} of {count(self.rows, 'row')}"


def agreement(name: str, dtype: DType | None, old: Array, new: Array) -> Agreement | None:
    """None unless the last axis can be one of classes: that of a batch of vectors, of probabilities or of logits."""
    if not (dtype and dtype.kind == "f" and old.shape == new.shape and old.size and old.ndim and old.shape[-1] > 1):
        return None
    if new.dtype == object or new.dtype.kind == "c":
        return None
    if old.ndim != 2 and "logit" not in name.lower() and not _are_probabilities(old):
        return None
    same = (old.argmax(-1) == new.argmax(-1)) & ~np.isnan(old).any(-1) & ~np.isnan(new).any(-1)
    return Agreement(int(same.sum()), same.size)


def _are_probabilities(array: Array) -> bool:
    return bool((array >= 0).all() and np.allclose(array.sum(-1, dtype=np.float64), 1, atol=0.01))
