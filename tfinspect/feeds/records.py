"""Records as serialized tf.Examples, typed by the model's own parser."""

from collections.abc import Mapping
from decimal import Decimal
from typing import TypeGuard

from tfinspect import notes
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import UnfitError
from tfinspect.formats.tensorflow.examples import serialize_example
from tfinspect.signatures.features import Feature
from tfinspect.tensors import dtypes
from tfinspect.tensors.shapes import elements
from tfinspect.text import count, did_you_mean, printable, some

Record = dict[object, object]  # feature names with their values, as the user gave them

_FEATURE_TYPES = (dtypes.FLOAT32, dtypes.INT64, dtypes.STRING)  # all that a tf.Example can hold


def is_records(value: object) -> TypeGuard[Record | list[Record]]:
    """Whether a value is one record or a list of them. `{"base64": …}` is a string, not a record."""
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, dict) and set(item) not in ({"base64"}, {"b64"}) for item in items)


def serialized(value: Record | list[Record], features: list[Feature]) -> bytes | list[bytes]:
    """A tf.Example for each record. `features` are those that the model parses; empty if that is unknown."""
    known = {feature.name: feature for feature in features}
    if not known:
        notes.note("No tf.Example parser reads this input, so each feature's type follows from its values.")
    if isinstance(value, dict):
        return _example(value, known, "the example")
    return [_example(record, known, f"example {number}") for number, record in enumerate(value, 1)]


def _example(record: Record, known: Mapping[str, Feature], which: str) -> bytes:
    """One record, checked against the `known` features. `which` names it in errors."""
    typed: dict[str, tuple[dtypes.DType, list[object]]] = {}
    for name, value in record.items():
        feature = known.get(name) if isinstance(name, str) else None
        if known and not feature:
            advice = did_you_mean(str(name), known) or f" It reads: {some(known, 30)}"
            raise UnfitError(
                f"{which} has the feature '{printable(str(name))}', which the model does not read.{advice}"
            )
        if value is None:
            continue
        dtype = feature.dtype if feature and feature.dtype in _FEATURE_TYPES else _natural_type(value)
        assert dtype
        try:
            values = convert(value, dtype).reshape(-1).tolist()
        except UnfitError as error:
            raise UnfitError(f"{which}, feature '{printable(str(name))}': {error}") from None
        wanted = elements(feature.shape) if feature else None
        if wanted not in (None, len(values)):
            raise UnfitError(
                f"{which} has {count(len(values), 'value')} for '{printable(str(name))}'. Give it {wanted}"
            )
        typed[str(name)] = dtype, values
    if missing := [f"{f.name} ({f.dtype})" for f in known.values() if f.required and record.get(f.name) is None]:
        raise UnfitError(f"{which} lacks features that have no default. Add {some(missing, 30)}")
    return serialize_example(typed)


def _natural_type(value: object) -> dtypes.DType:
    """The dtype of a feature that no parser declares."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, str | bytes | dict) for item in items):
        return dtypes.STRING
    return dtypes.FLOAT32 if any(isinstance(item, float | Decimal) for item in items) else dtypes.INT64
