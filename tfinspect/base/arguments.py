"""Checking the arguments that a caller passes to the library against their type annotations.

`@checked` does that for a method. A group of keywords is a TypedDict whose fields each carry an `Option`: that one
declaration gives Python its keywords and defaults, and the command line its flags and help.
"""

import functools
import inspect
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from types import UnionType
from typing import ParamSpec, TypeVar, Union, cast, get_args, get_origin

from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, did_you_mean

PathLike = str | os.PathLike[str]
Paths = Iterable[PathLike]  # or one path
Texts = Collection[str]  # or one string, which is one item

Group = TypeVar("Group", bound=Mapping[str, object])
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Option:
    """Describes a keyword or a command's argument, inside `Annotated`. Without flags it is positional."""

    def __init__(
        self,
        *flags: str,
        help: str,
        metavar: str = "",
        choices: tuple[str, ...] = (),
        complete: str = "",
        default: object = None,
    ) -> None:
        """`complete` says what belongs here: "name", "feed", "type", "file", "signature", "function", "scope"…"""
        self.flags, self.help, self.choices, self.complete, self.default = flags, help, choices, complete, default
        self.metavar = metavar or "|".join(choices)


def completed(group: type[Group], given: Mapping[str, object]) -> Group:
    """All of a group's keywords: those given, checked, and the defaults of the rest."""
    declared = group.__annotations__
    for keyword in given.keys() - declared.keys():
        raise UsageError(f"There is no option '{keyword}'.{did_you_mean(keyword, declared)}")
    whole = {}
    for keyword, annotation in declared.items():
        kind, option = get_args(annotation)
        value = given.get(keyword)
        whole[keyword] = option.default if value is None else _read(value, kind, keyword)
        if value is not None and option.choices and value not in option.choices:
            raise wrong(keyword, value, "one of " + " ".join(option.choices))
    return cast(Group, whole)


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Raise UsageError for a wrong argument. The function itself must check types that `_READERS` lacks."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        signature = _signature(function)
        try:
            bound = signature.bind(*args, **keywords)
        except TypeError as error:
            taken = ", ".join(name for name in signature.parameters if name != "self")
            raise UsageError(f"{function.__name__}: {error}. It takes: {taken or 'nothing'}.") from None
        for name, value in bound.arguments.items():
            bound.arguments[name] = _read(value, signature.parameters[name].annotation, name)
        return function(*bound.args, **bound.kwargs)

    return call


def wrong(name: str, value: object, wanted: str) -> UsageError:
    return UsageError(f"{name} takes {wanted}, not {brief(repr(value))}.")


def read_texts(value: object, name: str) -> tuple[str, ...]:
    """One string or several, for an argument that may also be of another type."""
    return cast(tuple[str, ...], _read(value, Texts, name))


def list_of(kind: type[Result], value: object, name: str) -> list[Result]:
    """Records that another method returned. One by itself is a list of one."""
    items = [value] if isinstance(value, kind) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, kind) for item in items):
        raise wrong(name, value, f"a list of {kind.__name__} records")
    return list(items)


_signature = functools.cache(inspect.signature)


def _read(value: object, annotation: object, name: str) -> object:
    """The value, converted to its annotated type."""
    for kind, wanted, convert in _READERS:
        if annotation == kind or (get_origin(annotation) in (Union, UnionType) and annotation == kind | None):
            if value is None and annotation != kind:
                return None
            try:
                return convert(value)
            except (TypeError, ValueError, OverflowError):
                raise wrong(name, value, wanted) from None
    return value


def _of(kind: type[Result], value: object) -> Result:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _path(value: object) -> str:
    path = _of(str, os.fspath(cast(PathLike, value)))
    if "\0" in path:
        raise ValueError
    return path


def _several(one: Callable[[object], str]) -> Callable[[object], tuple[str, ...]]:
    return lambda v: tuple(map(one, v if isinstance(v, Iterable) and not isinstance(v, str) else [v]))


def _switch(value: object) -> bool:
    if isinstance(value, str | Iterable) or value not in (True, False, None):
        raise TypeError
    return bool(value)


def _whole(value: object) -> int:
    if not isinstance(value, numbers.Real) or value % 1 != 0:
        raise TypeError
    return int(cast(int, value))


def _amount(value: object) -> float:
    if not isinstance(value, numbers.Real) or not float(value) >= 0:
        raise ValueError
    return float(value)


_READERS: tuple[tuple[type, str, Callable[[object], object]], ...] = (
    (str, "a string", lambda value: _of(str, value)),
    (bool, "True or False", _switch),
    (int, "a whole number", _whole),
    (float, "a number of 0 or more", _amount),
    (Texts, "a string or a list of strings", _several(lambda value: _of(str, value))),
    (cast(type, PathLike), "a path", _path),
    (Paths, "a path or a list of paths", _several(_path)),
)
