"""A command's declaration as a typer command, which parses its words and lays out its help.

Only the command that is called is built, as building them all would import them all.
"""

import inspect
import math
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import MISSING
from functools import cache, partial
from typing import Any, NamedTuple, cast

import typer

from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, did_you_mean
from tfinspect.commands.declare import Command, Parameter, group_parameters
from tfinspect.commands.options import Loading
from tfinspect.shell import catalogue

_MODEL = Option(
    metavar="MODEL", help="A GraphDef, SavedModel, checkpoint, Keras, TFLite or ONNX file.", complete="file"
)
_SHELL, _LOADING = "shell", "loading"  # the groups of the parameters that no command's function declares
_UNBROKEN = str.maketrans("-", "\u2011")  # typer would break a line at a hyphen, even inside a flag
_WIDEST_PAGE = 120


class _HelpWantedError(Exception):
    pass


class Invocation(NamedTuple):
    """A parsed command line."""

    arguments: dict[str, object]  # for the command's function
    models: list[str]
    loading: Loading
    format: str | None


@cache
def parameters(command: Command, in_repl: bool) -> Sequence[Parameter]:
    """All that a command takes. In the REPL the model is open already."""
    found = list(command.parameters())
    if command.formats:
        default = "a table on a terminal, TSV in a pipe" if command.formats[0] == "table" else command.formats[0]
        choice = Option("--format", choices=command.formats, help=f"Default: {default}.")
        found += [
            Parameter("format", choice, str, group=_SHELL),
            Parameter("json", Option("--json", help="Short for --format json."), bool, group=_SHELL),
            Parameter("names", Option("-1", help="Print names alone."), bool, group=_SHELL),
        ]
    if in_repl:
        return found
    loading = list(group_parameters(Loading, _LOADING))
    if command.models == "none":
        return found + [each for each in loading if each.name == "verbose"]
    return [Parameter("model", _MODEL, str, command.models == "many", default=MISSING, group=_SHELL), *found, *loading]


def parse(command: Command, words: Sequence[str], in_repl: bool) -> Invocation | None:
    """None if help was asked for."""
    declared = parameters(command, in_repl)
    advice = f"See: {'help ' + command.name if in_repl else f'tfinspect {command.name} --help'}"
    try:
        parsed = _typer_command(command, in_repl).make_context(command.name, list(words)).params
    except _HelpWantedError:
        return None
    except typer.TyperException as error:
        raise UsageError(f"{' '.join(error.format_message().split()).rstrip('.')}. {advice}") from None
    groups: dict[str | None, dict[str, object]] = {name: {} for name in (None, _SHELL, _LOADING, *command.groups)}
    for each in declared:
        given = parsed[_key(each)]
        if each.many:
            given = _pairs(each, given or ()) if each.pairs else tuple(given or ())
        if each.group is None or (given is not False and given not in (None, (), {})):
            groups[each.group][each.name] = each.default if given is None else given
    shell = groups[_SHELL]
    formats = {str(shell[name]) if name == "format" else name for name in shell.keys() - {"model"}}
    if len(formats) > 1:
        raise UsageError("--format, --json and -1 each choose the output. Give one of them.")
    models = cast(str | tuple[str, ...], shell.get("model", ()))
    return Invocation(
        groups[None] | {name: groups[name] for name in command.groups},
        [models] if isinstance(models, str) else list(models),
        cast(Loading, groups[_LOADING]),
        next(iter(formats), None),
    )


def help_text(command: Command, in_repl: bool) -> str:
    lead = "" if in_repl else "tfinspect "
    examples = [lead + (text.replace(" MODEL", "") if in_repl else text) for text in command.examples]
    page = _page(_typer_command(command, in_repl), lead + command.name)
    return "".join([page, "\nExamples:\n", *(f"  {line}\n" for line in examples)])


def overview(commands: Iterable[Command], about: str, epilog: str, in_repl: bool) -> str:
    """The page that lists the commands, by job."""
    width = max(min(shutil.get_terminal_size().columns, _WIDEST_PAGE) - 1, 40)
    summaries = {each.name: each.summary for each in commands}
    parts = [
        "Usage: COMMAND [OPTIONS]" if in_repl else "Usage: tfinspect COMMAND MODEL [OPTIONS]",
        textwrap.fill(about, width),
    ]
    for job, names in catalogue.JOBS.items():
        rows = [
            textwrap.fill(
                summaries[name],
                width,
                initial_indent=f"  {name:<12}",
                subsequent_indent=" " * 14,
                break_on_hyphens=False,
            )
            for name in names.split()
            if name in summaries
        ]
        parts += ["\n".join([f"{job}:", *rows])] * bool(rows)
    parts += (textwrap.fill(text, width, break_on_hyphens=False) for text in epilog.split("\n\n"))
    return "\n\n".join(filter(None, parts)) + "\n"


def _page(command: Any, name: str) -> str:
    width = max(min(shutil.get_terminal_size().columns, _WIDEST_PAGE) - 1, 40)
    page: str = command.get_help(typer.Context(command, info_name=name, terminal_width=width))
    return page.replace("\u2011", "-") + "\n"


@cache
def _typer_command(command: Command, in_repl: bool) -> Any:
    """typer reads a function's signature, so this makes one from the declaration."""

    def stop(wanted: bool) -> None:
        if wanted:
            raise _HelpWantedError

    def function() -> None: ...

    asks = typer.Option(False, "-h", "--help", is_eager=True, callback=stop, help="Show this message and exit.")
    fields = {_key(each): _field(each) for each in parameters(command, in_repl)} | {"help": (bool, asks)}
    keyword = inspect.Parameter.KEYWORD_ONLY
    listed = [inspect.Parameter(name, keyword, annotation=kind, default=info) for name, (kind, info) in fields.items()]
    function.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(command.name, help=command.help.translate(_UNBROKEN), add_help_option=False)(function)
    return typer.main.get_command(app)


def _field(parameter: Parameter) -> tuple[object, object]:
    """Its type and its description, for typer. Whatever is not given comes back as None."""
    option, is_number = parameter.option, parameter.type in (int, float)
    kind: Any = parameter.type
    may_be_absent = kind is bool or (parameter.many and parameter.name != "model")
    is_required = parameter.default is MISSING and not may_be_absent
    convert = partial(_number, kind) if is_number else partial(_choice, option.choices) if option.choices else None
    default = ... if is_required else False if kind is bool else None
    described: dict[str, Any] = {
        "help": parameter.description.translate(_UNBROKEN),
        "metavar": option.metavar or None,
        "show_default": False,
        "parser": convert,
    }
    info = typer.Option(default, *option.flags, **described) if option.flags else typer.Argument(default, **described)
    return list[kind] if parameter.many else kind, info


def _key(parameter: Parameter) -> str:
    """Its name for typer. Two groups may have parameters with the same name."""
    return f"{parameter.group or 'own'}_{parameter.name}"


def _pairs(parameter: Parameter, items: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    label = parameter.option.flags[-1] if parameter.option.flags else "The command"
    for item in items:
        name, equals, text = item.partition("=")
        if not equals or not name.strip():
            advice = f"takes a name and a value, as in {parameter.option.metavar}"
            raise UsageError(f"{label} {advice}, not '{brief(item)}'.")
        if name.strip() in found:
            raise UsageError(f"{label} names {brief(name)} twice. Give it once.")
        found[name.strip()] = text
    return found


def _choice(choices: Sequence[str], text: str) -> str:
    if text not in choices:
        raise typer.BadParameter(f"'{brief(text)}'.{did_you_mean(text, choices)} It takes: {' '.join(choices)}")
    return text


def _number(kind: type, text: str) -> object:
    """A whole number may be written as 1e6."""
    try:
        value = int(text) if kind is int and text.isdecimal() else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < 2**63 or (kind is int and value != int(value)):
        raise typer.BadParameter(f"it takes a {'whole ' * (kind is int)}number of 0 or more, not '{brief(text)}'")
    return kind(value)
