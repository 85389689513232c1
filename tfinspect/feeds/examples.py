"""Records as serialized tf.Examples or tf.SequenceExamples, typed by the model's own parser."""

import math
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeGuard, cast

import numpy as np

from tfinspect.base import notes
from tfinspect.base.text import count, did_you_mean, some
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import UnfitError
from tfinspect.formats.wire import LENGTH_DELIMITED, encode_varint
from tfinspect.graph.features import Feature
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import Shape, elements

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
    plain: dict[str, tuple[DType, list[object]]] = {}
    lists: dict[str, tuple[DType, list[list[object]]]] = {}
    for name, is_list, value in _entries(record, features, which):
        feature = known.get((name, is_list))
        if known and not feature:
            names = [each.name for each in features]
            advice = did_you_mean(name, names) or f" It reads: {some(names, 30)}"
            if name in names:
                advice = f" Move it to {_SECTIONS[not is_list]}"
            raise UnfitError(f"{which} has the feature '{name}', which the model does not read.{advice}")
        if value is None:
            continue
        dtype = feature.dtype if feature and feature.dtype in _FEATURE_TYPES else _natural_type(value)
        assert dtype
        shape = feature.shape if feature else None
        if is_list:
            steps = value if isinstance(value, list | tuple) or np.ndim(cast(Array, value)) else [value]
            numbered = enumerate(cast(Iterable[object], steps), 1)
            flat = [_flat(step, dtype, shape and shape[1:], name, f"{which}, step {n}") for n, step in numbered]
            lists[name] = dtype, flat
        else:
            plain[name] = dtype, _flat(value, dtype, shape, name, which)
    required = (f for f in features if f.required)
    if missing := [f"{f.name} ({f.dtype})" for f in required if f.name not in (lists if f.is_list else plain)]:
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
                f"{which} has '{name}', which the model reads as a feature and as a feature list. "
                'Write {"context": {…}, "feature_lists": {…}}'
            )
        yield str(name), True in sides, value


def _flat(value: object, dtype: DType, shape: Shape, name: str, which: str) -> list[object]:
    """The values of one feature, or of one step of a list, if they are as many as `shape` takes."""
    try:
        values: list[object] = convert(value, dtype).reshape(-1).tolist()
    except UnfitError as error:
        raise UnfitError(f"{which}, feature '{name}': {error}") from None
    has = f"{which} has {count(len(values), 'value')} for '{name}'"
    if (wanted := elements(shape)) not in (None, len(values)):
        raise UnfitError(f"{has}. Give it {wanted}")
    if (row := math.prod(size for size in shape or () if size)) and len(values) % row:
        raise UnfitError(f"{has}. Give it a multiple of {row}")
    return values


def _natural_type(value: object) -> DType:
    """The dtype of a feature that no parser declares."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        found = {_natural_type(item) for item in value}
        return next((dtype for dtype in (dtypes.STRING, dtypes.FLOAT32) if dtype in found), dtypes.INT64)
    if isinstance(value, str | bytes | dict):
        return dtypes.STRING
    return dtypes.FLOAT32 if isinstance(value, float | Decimal) else dtypes.INT64


def serialize_example(
    features: Mapping[str, tuple[DType, Sequence[object]]],
    feature_lists: Mapping[str, tuple[DType, Sequence[Sequence[object]]]],
) -> bytes:
    """A message with the flat values of each feature, and of each step of each list: float32, int64, or bytes.

    It is a tf.SequenceExample, which without lists has the same bytes as a tf.Example. Equal features give equal bytes.
    """
    context = {name: _feature(*each) for name, each in features.items()}
    lists = {key: _fields(1, (_feature(dtype, s) for s in steps)) for key, (dtype, steps) in feature_lists.items()}
    return b"".join(_fields(number, [_map(each)]) for number, each in enumerate((context, lists), 1) if each)


def _feature(dtype: DType, values: Sequence[Any]) -> bytes:
    if dtype == "string":
        return _fields(1, [_fields(1, values)])
    if dtype == "float32":
        number, packed = 2, struct.pack(f"<{len(values)}f", *values)
    else:
        number, packed = 3, b"".join(encode_varint(int(value) % 2**64) for value in values)
    return _fields(number, [_fields(1, filter(None, [packed]))])


def _map(entries: Mapping[str, bytes]) -> bytes:
    return _fields(1, (_fields(1, [key.encode()]) + _fields(2, [entries[key]]) for key in sorted(entries)))


def _fields(number: int, contents: Iterable[bytes]) -> bytes:
    tag = encode_varint(number << 3 | LENGTH_DELIMITED)
    return b"".join(tag + encode_varint(len(content)) + content for content in contents)
