"""An array's values, aligned, within a budget of elements."""

import itertools
import json
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfinspect.base.text import brief, printable
from tfinspect.render.numbers import number
from tfinspect.render.screen import BAD, Line, Screen
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import in_numpy_type

_Formatter = Callable[[Any], str]  # of one element, whose type follows from the array's dtype

BUDGET = 200
_ROWS = 8  # of one matrix, when the array is over the budget
_SLICES = 2


def grid(array: Array, screen: Screen, full: bool = False, indent: str = "  ") -> Iterator[Line]:
    if not array.size:
        yield [(f"{indent}(empty)", "dim")]
        return
    array = in_numpy_type(array)
    matrices = array.reshape((1, 1)[array.ndim :] + array.shape)
    *outer, height, length = matrices.shape
    whole = full or array.size <= BUDGET
    chosen = _edges(math.prod(outer), math.inf if whole else _SLICES)
    rows = _edges(height, math.inf if whole else _ROWS // len([each for each in chosen if each is not None]))
    blocks = [None if at is None else matrices[np.unravel_index(at, outer) if outer else ()] for at in chosen]
    sampled = [column for column in _edges(length, math.inf if whole else 64) if column is not None]
    sample = np.concatenate([b[r, sampled] for b in blocks if b is not None for r in rows if r is not None])
    write = _formatter(sample, None if full else screen.width - len(indent) - 4)
    width = max(len(write(value)) for value in sample.tolist())
    across = max((screen.width - len(indent) + 2) // (width + 2), 1)
    one_row = math.prod(outer) * height == 1
    most = across * 3 - 1 if one_row else length if length <= across else max(across - 1, 2)
    columns = _edges(length, math.inf if full or (whole and one_row) else most)
    for at, block in zip(chosen, blocks, strict=True):
        if block is None or at is None:
            yield [(f"{indent}⋮", "dim")]
            continue
        if len(blocks) > 1:
            yield [(f"{indent}[{', '.join(map(str, np.unravel_index(at, outer)))}]", "dim")]
        for row in rows:
            cells = [("⋮", "dim")] if row is None else [_cell(block, row, column, write) for column in columns]
            justify = str.ljust if array.dtype == object else str.rjust
            for start in range(0, len(cells), across):
                spans = [(justify(text, width) + "  ", style) for text, style in cells[start : start + across]]
                yield [(indent, ""), *spans[:-1], (spans[-1][0][:-2], spans[-1][1])]
            if len(cells) > across and not one_row:
                yield []
    if None in itertools.chain(chosen, rows, columns):
        yield [(f"{indent}{array.size:,} values; {screen.see_all} shows them all", "dim")]


def _edges(total: int, most: float) -> list[int | None]:
    """The first and the last indices, with None where the rest are left out."""
    if total <= most:
        return list(range(total))
    return [*range(math.ceil(most / 2)), None, *range(total - int(most // 2), total)]


def _cell(block: Array, row: int, column: int | None, write: _Formatter) -> tuple[str, str]:
    if column is None:
        return "…", "dim"
    value = block[row, column : column + 1].tolist()[0]
    if isinstance(value, float | complex) and not np.isfinite(value):
        return write(value), BAD
    return write(value), "dim" if not value else ""


def _formatter(sample: Array, longest: int | None) -> _Formatter:
    """One way to write all of an array's values, so that their decimal points line up."""
    if sample.dtype == object:
        return lambda value: _string(value, longest)
    if sample.dtype.kind == "c":
        return lambda value: f"{number(value.real)}{'' if number(value.imag)[0] == '-' else '+'}{number(value.imag)}j"
    if sample.dtype.kind != "f":
        return lambda value: str(value).lower()
    finite = np.abs(sample[np.isfinite(sample)].astype(float))
    sizes = finite[finite > 0]
    if sizes.size and not 1e-3 <= sizes.max() < 1e7:
        return lambda value: _real(value, ".3e")
    most = max(0, (6 if sample.size == 1 else 4) - max(0, math.ceil(math.log10(sizes.max())) - 1)) if sizes.size else 0
    places = next((n for n in range(most) if np.allclose(finite.round(n), finite, rtol=1e-7, atol=0)), most)
    return lambda value: _real(value, ".0e" if 0 < abs(value) < 0.5 * 10**-places else f".{places}f")


def _real(value: float, code: str) -> str:
    return format(value, code) if math.isfinite(value) else {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}[str(value)]


def _string(value: bytes, longest: int | None) -> str:
    try:
        text = json.dumps(value.decode(), ensure_ascii=False)
    except UnicodeDecodeError:
        text = repr(value)
    return printable(text) if longest is None else brief(printable(text[: longest + 1]), longest)
