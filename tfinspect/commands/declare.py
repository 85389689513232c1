"""How a command declares itself. The shell, the REPL, completion and the reference page all read this."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import MISSING, dataclass
from typing import Any, NamedTuple, get_args, get_origin, is_typeddict

from tfinspect.base.arguments import Option
from tfinspect.render.report import Report

FORMATS = ("table", "tsv", "json")


class Parameter(NamedTuple):
    """One thing that a command takes, with what its annotation and default say."""

    name: str
    option: Option
    type: type  # of one value: str, int, float or bool
    many: bool = False
    pairs: bool = False  # each value is NAME=TEXT, and together they are a mapping
    default: object = None  # MISSING if it is required
    group: str | None = None  # the argument whose TypedDict holds it

    @property
    def description(self) -> str:
        text = self.option.help + (" Repeatable." if self.many and self.option.flags else "")
        has_default = self.type is not bool and not self.many and self.default not in (None, MISSING)
        return text + (f" Default: {self.default}." if has_default and self.option.flags else "")


@dataclass(eq=False)
class Command:
    """A function whose first argument is a `Context`. Each other one is `Annotated` with an `Option`, or is a group."""

    name: str
    function: Callable[..., Report | None]
    examples: tuple[str, ...]  # each without the program's name, with MODEL where that goes
    columns: str = ""  # of its TSV
    formats: tuple[str, ...] = FORMATS
    models: str = "one"  # or "none" or "many"
    prompts: bool = False  # it waits for the user, so it shows no progress of its own

    @property
    def help(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        return self.help.split("\n")[0]

    @property
    def groups(self) -> dict[str, type]:
        """The arguments that are TypedDicts of options, which the function gets with only the given keys."""
        return {name: kind for name, kind in self.function.__annotations__.items() if is_typeddict(kind)}

    def parameters(self) -> Iterator[Parameter]:
        for name, each in list(inspect.signature(self.function).parameters.items())[1:]:
            if name in self.groups:
                yield from group_parameters(each.annotation, name)
            else:
                yield _parameter(name, each.annotation, MISSING if each.default is each.empty else each.default)


def group_parameters(kind: type, group: str) -> Iterator[Parameter]:
    for name, annotation in kind.__annotations__.items():
        yield _parameter(name, annotation, get_args(annotation)[1].default, group)


def _parameter(name: str, annotation: object, default: object, group: str | None = None) -> Parameter:
    kind, option = get_args(annotation)
    kinds = (kind, *get_args(kind))
    one = str if str in kinds else next((each for each in kinds if each in (bool, int, float)), str)
    origin = get_origin(kind)
    return Parameter(
        name, option, one, kind is Any or origin in (tuple, Collection, Mapping), origin is Mapping, default, group
    )


def command(
    *examples: str, columns: str = "", formats: tuple[str, ...] = FORMATS, models: str = "one", prompts: bool = False
) -> Callable[[Callable[..., Report | None]], Command]:
    """Make a function the command of its name. The arguments are the fields of `Command`."""
    return lambda body: Command(body.__name__.rstrip("_"), body, examples, columns, formats, models, prompts)


def group_words(group: type, given: Mapping[str, object]) -> Iterator[str]:
    """Keywords as the options that they were parsed from."""
    for parameter in group_parameters(group, ""):
        yield from option_words(parameter.option.flags[-1], given.get(parameter.name))


def option_words(flag: str, value: object) -> Iterator[str]:
    if isinstance(value, bool):
        yield from [flag] * value
    elif value is not None:
        items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else value
        for item in items if isinstance(items, list | tuple) else [items]:
            yield from [f"{flag}={item}"] if str(item).startswith("-") else [flag, str(item)]
