"""Comparing what two models store: weights, their quantization, table contents and asset files."""

from __future__ import annotations

import filecmp
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfinspect.base.errors import MissingWeightsError
from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Tolerance
from tfinspect.compare.structure.by_name import WEIGHTS
from tfinspect.compare.wording import by_element
from tfinspect.graph import weights
from tfinspect.graph.resources import is_resource
from tfinspect.model import Constant, Operation, Output
from tfinspect.run.opened import Opened
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import shape_text


def quantization_difference(a: Output, b: Output) -> str | None:
    """How two tensors differ in the real numbers that their integers stand for."""
    old, new = a.quantization, b.quantization
    if old == new:
        return None
    if old is None or new is None:
        return f"quantization was {'added' if new else 'removed'}"
    if len(old.scale) == len(new.scale) == 1:
        was, now = (f"scale {each.scale[0]:.8g} and zero point {sum(each.zero_point)}" for each in (old, new))
        return f"the quantization had {was}, and has {now}"
    return "the quantization by channel differs"


def has_same_content(a: Path, b: Path) -> bool:
    """Two files that are both missing count as the same."""
    try:
        return filecmp.cmp(a, b, shallow=False)
    except OSError:
        return a.is_file() == b.is_file()


class Moved(NamedTuple):
    """How a stored value differs."""

    detail: str
    relative: float | None = None  # ‖new − old‖ / ‖old‖


class WeightComparer:
    """Compares weights, reading one pair at a time."""

    def __init__(self, ours: Opened, theirs: Opened, tolerance: Tolerance) -> None:
        self.unread = 0  # how many pairs of variables neither model has values for
        self._models, self._tolerance = (ours, theirs), tolerance
        self._known: dict[tuple[Operation, Operation], Moved | None] = {}

    def difference(self, a: Operation, b: Operation) -> Moved | None:
        """How the values that two ops hold differ. None if they agree, or hold none."""
        old, new = (model.stored.assets.get(Output(op, 0)) for op, model in zip((a, b), self._models, strict=True))
        if old and new and old.name != new.name and not has_same_content(old, new):
            return Moved(f"it named the asset {old.name}, and names {new.name}")
        if old or new:
            return None  # assets with the same name are compared as files
        if not {a.role, b.role} <= WEIGHTS:
            detail = self._compare_tables(a, b) if is_resource(a) and is_resource(b) else None
            return Moved(detail) if detail else None
        if (a, b) not in self._known:
            detail, relative = self._compare(a, b)
            detail = "; ".join(filter(None, [detail, quantization_difference(Output(a, 0), Output(b, 0))]))
            self._known[a, b] = Moved(detail, relative) if detail else None
        return self._known[a, b]

    def _compare(self, a: Operation, b: Operation) -> tuple[str | None, float | None]:
        x, y = a.attrs.get("value"), b.attrs.get("value")
        if isinstance(x, Constant) and isinstance(y, Constant) and x.is_stored_like(y):
            return None, None
        described = weights.weights_among([a]) + weights.weights_among([b])
        if len(described) < 2:
            return "one of the two has no value" if described else None, None
        old, new = (f"{weight.dtype} {shape_text(weight.shape)}" for weight in described)
        if described[0].dtype != described[1].dtype or (old != new and "?" not in old + new):
            return f"{old} became {new}", None
        arrays = [self._read(weight, model) for weight, model in zip(described, self._models, strict=True)]
        if isinstance(arrays[0], np.ndarray) and isinstance(arrays[1], np.ndarray):
            measured = measure(arrays[0], arrays[1], self._tolerance)
            return by_element(measured), measured.relative
        errors = [each for each in arrays if isinstance(each, MissingWeightsError)]
        if len(errors) == 1:
            raise errors[0]
        self.unread += bool(errors)
        return None, None

    def _compare_tables(self, a: Operation, b: Operation) -> str | None:
        """Compare what the checkpoints keep for two resources, such as a mutable table's keys and values."""
        old, new = (model.backend.saved_contents(op) for op, model in zip((a, b), self._models, strict=True))
        for columns in (old, new):
            if len(columns) == 2 and columns[0].ndim == 1 and columns[1].shape[:1] == columns[0].shape:
                columns[:] = [column[np.argsort(columns[0])] for column in columns]  # a table saves in any order
        details = (by_element(measure(x, y, self._tolerance)) for x, y in zip(old, new, strict=False))
        return next((f"in its saved contents, {detail}" for detail in details if detail), None)

    def _read(self, weight: weights.Weight, model: Opened) -> Array | MissingWeightsError | None:
        """None for a variable that an initialiser fills, and so has no stored value."""
        try:
            weight = model.backend.located(weight)
            if weight.kind == "variable" and not weight.saved and model.backend.initialisers(weight.op):
                return None
            array = model.backend.value_of(weight)
        except MissingWeightsError as error:
            return error
        if array.dtype == object and array.size == 1:  # a saver's scratch folder has a new name in each export
            return np.array(re.sub(rb"_temp_[0-9a-f]{32}", b"_temp", array.item()), object).reshape(array.shape)
        return array
