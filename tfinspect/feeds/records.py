"""Records as serialized tf.Examples or tf.SequenceExamples, typed by the model's own parser."""

import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import TypeGuard, cast

import numpy as np

from tfinspect import notes
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import UnfitError
from tfinspect.formats.tensorflow.examples import serialize_example
from tfinspect.signatures.features import Feature
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape, elements
from tfinspect.text import count, did_you_mean, printable, some

Record = dict[object, object]  # feature names with their values, as the user gave them

_SECTIONS = ("context", "feature_lists")  # the two fields of a tf.SequenceExample
_FEATURE_TYPES = (dtypes.FLOAT32, dtypes.INT64, dtypes.STRING)  # all that a tf.Example can hold


def is_records(value: object) -> TypeGuard[Record | list[Record]]:
    """Whether a value is one record or a list of them. `{"base64": …}` is a string, not a record."""
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) and set(item) not in ({"base64"}, {"b64"}) for item in items)


def serialized(value: Record | list[Record], features: list[Feature]) -> bytes | list[bytes]:
    """A message for each record. `features` are those that the model parses; empty if that is unknown."""
    if not features:
        notes.note("No tf.Example parser reads this input, so each feature's type follows from its values.")
    if isinstance(value, dict):
        return _example(value, features, "the example")
    return [_example(record, features, f"example {number}") for number, record in enumerate(value, 1)]


def _example(record: Record, features: list[Feature], which: str) -> bytes:
    """One record, checked against the model's `features`. `which` names it in errors."""
    known = {(feature.name, feature.is_list): feature for feature in features}
    plain: dict[str, tuple[dtypes.DType, list[object]]] = {}
    lists: dict[str, tuple[dtypes.DType, list[list[object]]]] = {}
    for name, is_list, value in _entries(record, features, which):
        feature = known.get((name, is_list))
        if known and not feature:
            names = [each.name for each in features]
            advice = did_you_mean(name, names) or f" It reads: {some(names, 30)}"
            if name in names:
                advice = f" Move it to {_SECTIONS[not is_list]}"
            raise UnfitError(f"{which} has the feature '{printable(name)}', which the model does not read.{advice}")
        if value is None:
            continue
        dtype = feature.dtype if feature and feature.dtype in _FEATURE_TYPES else _natural_type(value)
        assert dtype
        shape = feature.shape if feature else None
        if is_list:
            steps = value if isinstance(value, list | tuple) or np.ndim(cast(Array, value)) else [value]
            numbered = enumerate(cast(Iterable[object], steps), 1)
            lists[name] = (
                dtype,
                [_flat(step, dtype, shape and shape[1:], name, f"{which}, step {n}") for n, step in numbered],
            )
        else:
            plain[name] = dtype, _flat(value, dtype, shape, name, which)
    if missing := [
        f"{f.name} ({f.dtype})" for f in features if f.required and f.name not in (lists if f.is_list else plain)
    ]:
        raise UnfitError(f"{which} lacks features that have no default. Add {some(missing, 30)}")
    return serialize_example(plain, lists)


def _entries(record: Record, features: list[Feature], which: str) -> Iterator[tuple[str, bool, object]]:
    """Each name, whether it is that of a feature list, and its value. The record tells which, or else the model."""
    if record and all(key in _SECTIONS and isinstance(part, dict) and is_records(part) for key, part in record.items()):
        for key, part in record.items():
            yield from ((str(name), key == _SECTIONS[1], value) for name, value in cast(Record, part).items())
        return
    for name, value in record.items():
        sides = {feature.is_list for feature in features if feature.name == name}
        if len(sides) > 1:
            raise UnfitError(
                f"{which} has '{printable(str(name))}', which the model reads as a feature and as a feature list. "
                'Write {"context": {…}, "feature_lists": {…}}'
            )
        yield str(name), True in sides, value


def _flat(value: object, dtype: dtypes.DType, shape: Shape, name: str, which: str) -> list[object]:
    """The values of one feature, or of one step of a list, if they are as many as `shape` takes."""
    try:
        values: list[object] = convert(value, dtype).reshape(-1).tolist()
    except UnfitError as error:
        raise UnfitError(f"{which}, feature '{printable(name)}': {error}") from None
    has = f"{which} has {count(len(values), 'value')} for '{printable(name)}'"
    if (wanted := elements(shape)) not in (None, len(values)):
        raise UnfitError(f"{has}. Give it {wanted}")
    if (row := math.prod(size for size in shape or () if size)) and len(values) % row:
        raise UnfitError(f"{has}. Give it a multiple of {row}")
    return values


def _natural_type(value: object) -> dtypes.DType:
    """The dtype of a feature that no parser declares."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        found = {_natural_type(item) for item in value}
        return next((dtype for dtype in (dtypes.STRING, dtypes.FLOAT32) if dtype in found), dtypes.INT64)
    if isinstance(value, str | bytes | dict):
        return dtypes.STRING
    return dtypes.FLOAT32 if isinstance(value, float | Decimal) else dtypes.INT64
