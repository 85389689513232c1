"""How a command declares itself. The shell, the REPL, completion and the reference page all read this."""

import importlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import MISSING, dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_args, get_origin

from tfinspect.errors import UsageError
from tfinspect.text import brief, did_you_mean

if TYPE_CHECKING:
    from tfinspect.render.report import Report

# Each command's module, so that a call imports only the one that it needs.
_MODULES = {
    "overview": "info io types functions",
    "browse": "ls show shapes tree weights",
    "edges": "consumers producers controls path draw",
    "running": "eval trace profile devices",
    "judging": "check diff",
    "repl_state": "feed unfeed feeds let device signature cd open",
}
HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
REPL_ONLY = tuple(_MODULES["repl_state"].split())
FORMATS = ("table", "tsv", "json")


class Param:
    """Describes a parameter, inside `Annotated`. Without flags it is positional."""

    def __init__(
        self, *flags: str, help: str, metavar: str = "", choices: tuple[str, ...] = (), complete: str = ""
    ) -> None:
        """`complete` says what belongs here: "name", "feed", "type", "file", "signature", "function", "scope"…"""
        self.flags, self.help, self.choices, self.complete = flags, help, choices, complete
        self.metavar = metavar or "|".join(choices)


class Bound(NamedTuple):
    """A parameter with what its annotation and default say."""

    name: str
    param: Param
    type: type  # of one value: str, int, float or bool
    many: bool
    default: Any  # MISSING if it is required
    group: str | None  # the argument whose dataclass holds it


@dataclass
class Command:
    name: str
    function: Callable[..., "Report | None"]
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
    def groups(self) -> dict[str, Any]:
        return {
            name: kind
            for name, kind in self.function.__annotations__.items()
            if is_dataclass(kind) and name != "context"
        }

    def params(self) -> Iterator[Bound]:
        for name, parameter in list(inspect.signature(self.function).parameters.items())[1:]:
            if name in self.groups:
                yield from group_params(parameter.annotation, name)
            else:
                yield bound(
                    name, parameter.annotation, MISSING if parameter.default is parameter.empty else parameter.default
                )


def group_params(kind: Any, group: str) -> Iterator[Bound]:
    return (bound(field.name, field.type, field.default, group) for field in fields(kind))


def bound(name: str, annotation: Any, default: Any, group: str | None = None) -> Bound:
    kind, param = get_args(annotation)
    one = next((each for each in get_args(kind) if each in (str, int, float)), kind)
    return Bound(name, param, one, get_origin(kind) is tuple, default, group)


_declared: dict[str, Command] = {}
Function = TypeVar("Function", bound=Callable[..., Any])


def command(
    *examples: str, columns: str = "", formats: tuple[str, ...] = FORMATS, models: str = "one"
) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        name = function.__name__.rstrip("_")
        _declared[name] = Command(name, function, examples, columns, formats, models)
        return function

    return declare


def find(name: str, others: tuple[str, ...] = ()) -> Command:
    """`others` are the words that the caller handles itself, for suggestions."""
    if name not in HOMES:
        near = did_you_mean(name, [*HOMES, *others])
        raise UsageError(f"There is no command '{brief(name)}'.{near or ' The help command lists them.'}")
    importlib.import_module(f"tfinspect.commands.{HOMES[name]}")
    return _declared[name]
