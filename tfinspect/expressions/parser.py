"""Expressions as text. They are parsed into a tree, and only the forms listed here are acted on."""

import ast
import inspect
import operator
import re
from collections.abc import Callable
from typing import Any

from tfinspect.base import limits
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, did_you_mean
from tfinspect.expressions.methods import METHODS
from tfinspect.expressions.tensor import Tensor, concat, stack
from tfinspect.feeds import literals
from tfinspect.names.lookup import UnknownNameError

Term = Any  # a Tensor, a Python literal, a slice, or a list of these: whatever the text spells

_FUNCTIONS = {"concat": concat, "stack": stack}
_OPERATORS: dict[type, Callable[[Term, Term], Term]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.MatMult: operator.matmul,
    ast.Pow: operator.pow,
}
_QUOTED = re.compile(r"""`([^`]+)`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_LIKE_A_NAME = re.compile(r"[\w./:…-]+")
_HELP = "Use names, literals, + - * / @ **, slices, methods such as .sum(0), concat and stack."


def parses(text: str) -> bool:
    try:
        _tree(text)
    except UsageError:
        return False
    return True


def tensor_for(text: str, lookup: Callable[[str], Tensor], constant: Callable[[Term], Tensor]) -> Tensor:
    """The whole text as a name, or else as an expression."""
    try:
        return lookup(text)
    except UnknownNameError as unknown:
        as_name = _LIKE_A_NAME.fullmatch(text) and not re.fullmatch(r"[-\d./]+", text)
        if as_name and not parses(text):
            raise
        try:
            tree, source, quoted = _tree(text)
            reader = _Reader(source, quoted, lookup, constant)
            return reader.tensor(reader.read(tree, 0))
        except UnknownNameError:
            if as_name:
                raise unknown from None
            raise


def _tree(text: str) -> tuple[ast.expr, str, dict[str, str]]:
    quoted: dict[str, str] = {}

    def stand_in(match: "re.Match[str]") -> str:
        if match[1] is None:
            return match[0]
        quoted[name := f"_quoted_{len(quoted)}_"] = match[1]
        return f" {name} "

    source = _QUOTED.sub(stand_in, text).strip()
    try:
        return literals.python_tree(source), source, quoted
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = getattr(error, "msg", "it nests too deeply")
        raise UsageError(
            f"'{brief(text, 100)}' is neither a name in the model nor an expression ({problem}). "
            "Inside an expression, put names in backticks: `dense/Relu:0`.sum()"
        ) from None


class _Reader:
    def __init__(
        self, source: str, quoted: dict[str, str], lookup: Callable[[str], Tensor], constant: Callable[[Term], Tensor]
    ) -> None:
        self._source, self._quoted, self._lookup, self._constant = source, quoted, lookup, constant

    def tensor(self, value: Term) -> Tensor:
        if isinstance(value, list) and any(isinstance(item, Tensor) for item in value):
            raise UsageError("A list of tensors is not a value. Join it with concat(LIST, axis) or stack(LIST, axis).")
        return value if isinstance(value, Tensor) else self._constant(value)

    def read(self, node: ast.expr, depth: int) -> Term:
        """A Tensor, a Python literal, or a list of these."""
        if depth > (most := limits.EXPRESSION_DEPTH):
            raise UsageError(f"The expression nests more than {most} deep, the limit. Split it with let.")

        def read(inner: ast.expr | None) -> Term:
            return inner and self.read(inner, depth + 1)

        match node:
            case ast.Constant(value=value):
                return value
            case ast.Name(id=name):
                return self._named(name)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [read(item) for item in items]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                value = read(operand)
                return value if isinstance(sign, ast.UAdd) else -(value if _is_number(value) else self.tensor(value))
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
                return self._combine(_OPERATORS[type(sign)], read(left), read(right))
            case ast.Slice(lower=lower, upper=upper, step=step):
                return slice(read(lower), read(upper), read(step))
            case ast.Subscript(value=ast.Attribute(value=owner, attr="outputs"), slice=index):
                return self._outputs(self.tensor(read(owner)), read(index))
            case ast.Subscript(value=owner, slice=index):
                return self.tensor(read(owner))[tuple(read(index)) if isinstance(index, ast.Tuple) else read(index)]
            case ast.Attribute(value=owner, attr="outputs"):
                return self._outputs(self.tensor(read(owner)), slice(None))
            case ast.Attribute(value=owner, attr=name):
                self.tensor(read(owner))
                raise self._no_method(name)
            case ast.Call(func=ast.Attribute(value=owner, attr=name)):
                receiver = self.tensor(read(owner))
                if name not in METHODS:
                    raise self._no_method(name)
                return self._call(name, getattr(receiver, name), node, self._dtype if name == "cast" else read)
            case ast.Call(func=ast.Name(id=name)) if name in _FUNCTIONS:
                return self._call(name, _FUNCTIONS[name], node, read)
            case ast.Call(func=ast.Name(id=name)):
                advice = f"Write it as a method: x.{name}()" if name in METHODS else _HELP
                raise UsageError(f"An expression has no function '{brief(self._quoted.get(name, name))}'. {advice}")
        raise UsageError(f"An expression cannot hold '{brief(self._spelled(node))}'. {_HELP}")

    def _spelled(self, node: ast.expr) -> str:
        text = ast.get_source_segment(self._source, node) or ""
        return re.sub(r" ?(_quoted_\d+_) ?", lambda match: f"`{self._quoted.get(match[1], '')}`", text)

    def _named(self, name: str) -> Term:
        try:
            return self._lookup(self._quoted.get(name, name))
        except UnknownNameError:
            if name.lower() in literals.WORDS:
                return literals.WORDS[name.lower()]
            raise

    def _dtype(self, node: ast.expr) -> str:
        return self._spelled(node).strip("'\"")

    def _outputs(self, tensor: Tensor, index: Term) -> Term:
        op = tensor.output.op
        try:
            chosen = op.outputs[index] if isinstance(index, slice) else op.output(index)
        except (TypeError, ValueError):
            raise UsageError(f"{op.name}.outputs takes an integer or a slice of integers.") from None
        return [self._lookup(each.name) for each in chosen] if isinstance(chosen, tuple) else self._lookup(chosen.name)

    def _combine(self, apply: Callable[[Term, Term], Term], left: Term, right: Term) -> Term:
        if _is_number(left) and _is_number(right) and apply is not operator.matmul:
            try:
                huge = apply is operator.pow and (abs(right) > 64 or abs(left) > 2**64)
                return apply(left * 1.0 if huge else left, right)
            except ArithmeticError as error:
                raise UsageError(f"The numbers in the expression have no result: {error}. Correct them.") from None
        return apply(left if isinstance(right, Tensor) else self.tensor(left), right)

    def _call(
        self, name: str, function: Callable[..., Tensor], call: ast.Call, read: Callable[[ast.expr], Term]
    ) -> Tensor:
        arguments = [read(argument) for argument in call.args]
        keywords = {keyword.arg or "**": read(keyword.value) for keyword in call.keywords}
        signature = inspect.signature(function)
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise UsageError(f"{name}: {error}. Write {name}({', '.join(signature.parameters)}).") from None
        return function(*arguments, **keywords)

    def _no_method(self, name: str) -> UsageError:
        if name in METHODS:
            return UsageError(f"{name} is a method, so it needs parentheses: .{name}()")
        advice = did_you_mean(name, METHODS) or f" Use: {', '.join(METHODS)}"
        return UsageError(f"A tensor has no method '{brief(name)}'.{advice}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | complex)
