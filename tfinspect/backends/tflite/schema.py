"""The names that TFLite's schema gives to builtin ops, their options and element types."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from tfinspect.backends.tflite.flatbuffer import Table
from tfinspect.tensors import dtypes

# The custom ops that come with LiteRT.
SHIPPED_CUSTOM_OPS = frozenset(("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify"))
# MediaPipe's, which only LiteRT's default delegate has.
DELEGATED_OPS = frozenset(("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"))


@cache
def _schema() -> dict[str, list[Any]]:
    """An enum's or a union's members in order, and an options table's fields."""
    return dict(json.loads(Path(__file__).with_name("schema.json").read_bytes()))


def builtins() -> list[str]:
    return _schema()["BuiltinOperator"]


def member(enum: str, number: int) -> str | None:
    """None for a number that only a later schema has."""
    names = _schema()[enum]
    return names[number] if 0 <= number < len(names) else None


@cache
def dtype_of(number: int) -> dtypes.DType | None:
    name = (member("TensorType", number) or "").lower()
    return dtypes.named(name) if name in dtypes.NAMES else None


def options(union: str, number: int, table: Table | None) -> dict[str, object]:
    """An op's options, with the defaults of those that the file leaves out."""
    found: dict[str, object] = {}
    if table is None:
        return found
    for name, slot, code, default, enum in _schema().get(member(union, number) or "", ()):
        if code == "s":
            found[name] = table.text(slot)
        elif code.startswith("["):
            found[name] = list(table.numbers(slot, code[1:]))
        else:
            value = table.number(slot, code, default)
            found[name] = (enum and member(enum, value)) or value
    return found
