"""Records as serialized tf.Examples, typed by the model's own parser."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from tfinspect import notes
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import UnfitError
from tfinspect.formats.definitions import protos
from tfinspect.signatures.features import Feature
from tfinspect.tensors import dtypes
from tfinspect.tensors.shapes import elements
from tfinspect.text import count, did_you_mean, printable, some

_LISTS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


def is_records(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) and set(item) not in ({"base64"}, {"b64"}) for item in items)


def serialized(value: Any, features: list[Feature]) -> bytes | list[bytes]:
    known = {feature.name: feature for feature in features}
    if not known:
        notes.note("No tf.Example parser reads this input, so each feature's type follows from its values.")
    if isinstance(value, dict):
        return _example(value, known, "the example")
    return [_example(record, known, f"example {number}") for number, record in enumerate(value, 1)]


def _example(record: Mapping[Any, Any], known: Mapping[str, Feature], which: str) -> bytes:
    example = protos.Example()
    for name, value in record.items():
        feature = known.get(name)
        if known and not feature:
            advice = did_you_mean(str(name), known) or f" It reads: {some(known, 30)}"
            raise UnfitError(
                f"{which} has the feature '{printable(str(name))}', which the model does not read.{advice}"
            )
        if value is None:
            continue
        dtype = feature.dtype if feature and feature.dtype in _LISTS else _natural_type(value)
        assert dtype
        try:
            values = convert(value, dtype).reshape(-1).tolist()
        except UnfitError as error:
            raise UnfitError(f"{which}, feature '{printable(str(name))}': {error}") from None
        wanted = elements(feature.shape) if feature else None
        if wanted not in (None, len(values)):
            raise UnfitError(f"{which} has {count(len(values), 'value')} for '{printable(name)}'. Give it {wanted}")
        getattr(example.features.feature[str(name)], _LISTS[dtype]).value.extend(values)
    if missing := [f"{f.name} ({f.dtype})" for f in known.values() if f.required and record.get(f.name) is None]:
        raise UnfitError(f"{which} lacks features that have no default. Add {some(missing, 30)}")
    return bytes(example.SerializeToString(deterministic=True))


def _natural_type(value: Any) -> dtypes.DType:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, str | bytes | dict) for item in items):
        return dtypes.STRING
    return dtypes.FLOAT32 if any(isinstance(item, float | Decimal) for item in items) else dtypes.INT64
