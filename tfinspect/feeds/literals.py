"""Literals in JSON or Python spelling. Fractions are read as Decimals, so that no digit is lost before it must be."""

import ast
import json
import warnings
from collections.abc import Sequence
from decimal import Decimal

from tfinspect.base.text import brief
from tfinspect.feeds.slot import UnfitError

WORDS = {"true": True, "false": False, "nan": float("nan"), "inf": float("inf"), "infinity": float("inf")}
_LONGEST_PYTHON = 1 << 22  # Python's parser takes a hundred bytes of memory for each byte


def parse(text: str) -> object:
    """The value of a JSON or Python literal. Raises UnfitError for anything else."""
    if not text.strip():
        raise UnfitError("the value is empty. Give a literal such as 3 or [1,2], zeros, or @FILE")
    try:
        return json.loads(text, parse_float=Decimal, object_pairs_hook=_without_repeated_keys)
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}" if "\n" in text else f"character {error.pos + 1}"
        complaint = f"'{brief(text, 40)}' is not a literal: {error.msg.lower().removesuffix(' at')} at {problem}"
    except (RecursionError, ValueError, ArithmeticError):
        raise UnfitError("it nests too deeply or holds a huge number. Simplify it") from None
    try:
        if len(text) <= _LONGEST_PYTHON:
            return value_of(python_tree(text.strip()), text.strip())
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        pass
    raise UnfitError(f'{complaint}. Write a value such as 3, [[1,2],[3,4]], "text", zeros or @FILE')


def python_tree(text: str) -> ast.expr:
    """The syntax tree of one expression. Nothing in it is run."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text, mode="eval").body


def value_of(node: ast.expr, source: str) -> object:
    """The value of a tree of literals. Raises ValueError for anything else."""
    match node:
        case ast.Constant(value=float() as number) if abs(number) >= 2**53 and source.isascii():
            return Decimal(ast.get_source_segment(source, node) or number)
        case ast.Constant(value=value) if value is not Ellipsis:
            return value
        case ast.Name(id=word) if word.lower() in WORDS:
            return WORDS[word.lower()]
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [value_of(item, source) for item in items]
        case ast.Dict(keys=keys, values=values) if all(keys):
            pairs = [(value_of(k, source), value_of(v, source)) for k, v in zip(keys, values, strict=True) if k]
            return _without_repeated_keys(pairs)
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            signed = value_of(operand, source)
            if isinstance(signed, int | float | complex | Decimal):
                return -signed if isinstance(sign, ast.USub) else signed
        case ast.BinOp(op=ast.Add() | ast.Sub() as sign, left=left, right=ast.Constant(value=complex() as imaginary)):
            real = value_of(left, source)
            if isinstance(real, int | float | complex | Decimal | str):
                return complex(real) + (imaginary if isinstance(sign, ast.Add) else -imaginary)
    raise ValueError


def _without_repeated_keys(pairs: Sequence[tuple[object, object]]) -> dict[object, object]:
    found: dict[object, object] = {}
    for key, value in pairs:
        if key in found:
            raise UnfitError(f"the key '{brief(str(key))}' appears twice in one object. Keep one")
        found[key] = value
    return found
