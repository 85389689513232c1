"""Generated values for an input: zeros, ones, random, or random within a range."""

import math
import re
import zlib
from decimal import Decimal

import numpy as np

from tfinspect.base import limits, notes
from tfinspect.base.text import brief
from tfinspect.feeds import examples
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import Slot, UnfitError
from tfinspect.graph.features import Feature
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.shapes import merged, shape_text

_KINDS = ("zeros", "ones", "random")
_PREFIX = "random:"
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
_RANGE = re.compile(rf"{_PREFIX}({_NUMBER})\.\.(?!\.)({_NUMBER})", re.ASCII)  # 0...5 could end in 5 or in .5


def is_generated(text: str, dtype: DType) -> bool:
    """Whether a feed's text asks for a generated value. To a string input, a range that is misspelt is plain text."""
    return text in _KINDS or bool(_RANGE.fullmatch(text) if dtype.kind == "S" else text.startswith(_PREFIX))


def highest_random(dtype: DType) -> int:
    """Plain random integers are 0 or 1, which are valid indices, or any byte for uint8."""
    return 255 if dtype in ("uint8", "quint8") else 1


def generate(kind: str, slot: Slot, seed: int) -> Array:
    """An array for `slot`, of a kind that `is_generated`. An input that the model parses gets valid tf.Examples."""
    if kind not in _KINDS and slot.dtype.kind == "S" and not slot.features():
        raise UnfitError(f"a range gives numbers. Use random for words, or '\"{kind}\"' for this very text")
    dims = concrete_shape(slot._replace(shape=(None,)) if slot.shape is None and slot.features() else slot)
    if slot.dtype.is_handle:
        convert(0, slot.dtype)
    # Each input has a stream of its own, so its value does not depend on which others are filled.
    stream = [seed % (1 << 64), zlib.crc32(slot.name.encode())]
    random = np.random.default_rng(stream) if kind.startswith("random") else None
    if features := slot.features():
        made = [_record(kind, features, random) for _ in range(math.prod(dims))]
        return np.array(examples.serialized(made, features), object).reshape(dims)
    return _filled(kind, slot.dtype, dims, random)


def _record(kind: str, features: list[Feature], random: "np.random.Generator | None") -> examples.Record:
    """A value for every feature, and one step for every list."""
    plain: examples.Record = {}
    lists: examples.Record = {}
    for feature in features:
        size = math.prod(1 if d is None else d for d in feature.shape or ())
        values = _filled(kind, feature.dtype or dtypes.INT64, (size,), random)
        (lists if feature.is_list else plain)[feature.name] = [values] if feature.is_list else values
    return {"context": plain, "feature_lists": lists} if lists else plain


def concrete_shape(slot: Slot) -> tuple[int, ...]:
    """The input's shape with every size known. A size that neither user nor model gives is 1, with a note."""
    shape = merged(slot.asked, slot.shape)
    dims = tuple(1 if d is None else d for d in shape or ())
    if dims != shape:
        why = f"the unknown dimensions of {shape_text(shape)} are taken as 1" if shape else "its rank is unknown"
        remedy = notes.spelled().shape(slot.name, "…")
        notes.aside(f"{slot.name} gets the shape {shape_text(dims)}: {why}. {remedy} sets it.")
    needed = math.prod(d or 1 for d in dims) * (slot.dtype.size or 32)
    if needed > limits.GENERATED_FEED_BYTES or len(dims) > 32:
        raise UnfitError(f"{shape_text(dims)} is past the limits of 8 GiB and rank 32. Give a smaller shape")
    return dims


def _filled(kind: str, dtype: DType, dims: tuple[int, ...], random: "np.random.Generator | None") -> Array:
    """Random floats lie in [0, 1), unless `kind` gives a range."""
    if dtype.kind == "S":
        if random:
            words = [bytes(random.integers(97, 123, 4, np.uint8)) for _ in range(math.prod(dims))]
            return np.array(words, object).reshape(dims)
        return np.full(dims, b"1" if kind == "ones" else b"", object)
    if not random:
        return np.full(dims, kind == "ones", dtype.numpy)
    if kind not in _KINDS:
        return _drawn(*_bounds(kind), dtype, dims, random)
    values: Array
    if dtype.kind in "fc":
        values = random.random(dims, np.float32) + (1j * random.random(dims, np.float32) if dtype.kind == "c" else 0)
    else:
        values = random.integers(0, highest_random(dtype) + 1, dims)
    return np.asarray(values).astype(dtype.numpy)


def _bounds(text: str) -> tuple[Decimal, Decimal]:
    if not (match := _RANGE.fullmatch(text)):
        advice = "Write random:LOW..HIGH, as in random:0..9 or random:-0.5..0.5"
        raise UnfitError(f"'{brief(text)}' is not a range. {advice}")
    low, high = match.groups()
    if Decimal(low) > Decimal(high):
        raise UnfitError(f"the range runs backwards. Write {_PREFIX}{brief(high)}..{brief(low)}")
    return Decimal(low), Decimal(high)


def _drawn(low: Decimal, high: Decimal, dtype: DType, dims: tuple[int, ...], random: "np.random.Generator") -> Array:
    """Uniform values. Integers include both bounds. Floats, and complex numbers' parts, leave out the high one."""
    ends = convert([low, high], dtype)  # refuses a bound that the dtype cannot hold
    if dtype.kind == "c":
        real, imaginary = (_reals(ends.real, dims, random) for _ in range(2))
        return np.asarray(real + 1j * imaginary, dtype.numpy)
    if dtype.kind == "f":
        return _reals(ends, dims, random)
    wide = np.uint64 if dtype == "uint64" else np.int64
    values = random.integers(int(low), int(high), dims, wide, endpoint=True)
    return np.asarray(values).astype(dtype.numpy)


def _reals(ends: Array, dims: tuple[int, ...], random: "np.random.Generator") -> Array:
    """Values in the dtype of `ends`, of which none is rounded up to the high end."""
    low, high = map(float, ends)
    share = random.random(math.prod(dims))
    values = np.clip(low * (1 - share) + high * share, low, high).astype(ends.dtype)  # high - low could overflow
    values[values == ends[1]] = np.nextafter(ends[1], ends[0])
    return values.reshape(dims)
