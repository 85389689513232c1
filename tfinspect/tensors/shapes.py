"""Shapes as plain values: None is an unknown rank, () a scalar, and a None inside an unknown dimension."""

import functools
import math
import re
from collections.abc import Iterable

from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief

Dims = tuple[int | None, ...]
Shape = Dims | None


@functools.lru_cache(1024)
def shape_text(shape: Shape) -> str:
    """`[?,3]`, or `?` for an unknown rank."""
    return "?" if shape is None else "[" + ",".join(["?" if d is None else str(d) for d in shape]) + "]"


def parse_shape(text: str) -> Dims:
    """Read `1,224,224,3`, `[?, 3]` or `2x3`. An empty text is a scalar."""
    dims: list[int | None] = []
    inner = text.strip().strip("[]()").strip().removesuffix(",")
    for word in re.split(r"\s*[,x×]\s*|\s+", inner) if inner else ():
        if word in ("?", "-1", "None", "null"):
            dims.append(None)
        elif re.fullmatch(r"[0-9]{1,18}", word):
            dims.append(int(word))
        else:
            raise UsageError(f"'{brief(text)}' is not a shape. Write sizes with commas and ? for unknown: ?,224,224,3")
    return tuple(dims)


def checked_shape(given: object) -> Dims:
    """A shape from Python code: sizes, with None or -1 for unknown."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return parse_shape(",".join(map(str, given)))
    raise UsageError(f"{brief(repr(given))} is not a shape. Give a tuple of sizes, with None for unknown.")


def compatible(a: Shape, b: Shape) -> bool:
    """Whether one tensor could have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b, strict=True))


def merged(a: Shape, b: Shape) -> Shape:
    """One shape with the sizes that either knows. If they are not compatible, the first."""
    if a is None:
        return b
    if b is None or not compatible(a, b):
        return a
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def elements(shape: Shape) -> int | None:
    """How many values a tensor of this shape holds, or None if a size is unknown."""
    return None if shape is None or None in shape else math.prod(d or 0 for d in shape)
