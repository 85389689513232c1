"""A command's signature as typer's parser and help text."""

import functools
import inspect
import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import MISSING
from typing import Annotated, Any, NamedTuple

import typer

from tfinspect.commands import declare
from tfinspect.commands.declare import Bound, Command, Param
from tfinspect.commands.options import Loading
from tfinspect.errors import UsageError
from tfinspect.text import brief, did_you_mean

_HELP = ["-h", "--help"]
_MODEL = Param(metavar="MODEL", help="A GraphDef, a SavedModel or a checkpoint.", complete="file")
_VERBOSE = next(each for each in declare.group_params(Loading, "loading") if each.name == "verbose")


class Call(NamedTuple):
    """A parsed command line."""

    arguments: dict[str, Any]
    models: list[str]
    loading: Loading
    format: str | None


def parameters(command: Command, in_repl: bool) -> list[Bound]:
    """All that a command takes. In the REPL the model is open already."""
    found = list(command.params())
    if command.formats:
        found += [
            Bound(
                "format",
                Param(
                    "--format",
                    choices=command.formats,
                    help="Default: a table on a terminal, TSV in a pipe."
                    if command.formats[0] == "table"
                    else f"Default: {command.formats[0]}.",
                ),
                str,
                False,
                None,
                "output",
            ),
            Bound("json", Param("--json", help="Short for --format json."), bool, False, False, "output"),
            Bound("names_only", Param("-1", help="Print names alone."), bool, False, False, "output"),
        ]
    if in_repl:
        return found
    if command.models == "none":
        return [*found, _VERBOSE]
    model = Bound("model", _MODEL, str, command.models == "many", MISSING, "output")
    return [model, *found, *declare.group_params(Loading, "loading")]


def parse(command: Command, words: Sequence[str], in_repl: bool) -> Call | None:
    """None if help was asked for."""
    click, context = _click(command, in_repl)
    advice = f"See: {'help ' + command.name if in_repl else f'tfinspect {command.name} --help'}"
    try:  # typer's own conversion would load pydantic, which takes longer than most commands
        raw, extra, _ = click.make_parser(context).parse_args(list(words))
    except typer.TyperException as error:
        raise UsageError(f"{error.format_message().rstrip('.')}. {advice}") from None
    if raw.get("help") is True:
        return None
    if extra:
        raise UsageError(f"{command.name} does not take '{brief(extra[0])}'. {advice}")
    grouped: dict[str | None, dict[str, Any]] = {None: {}, "output": {}, "loading": {}}
    for each in parameters(command, in_repl):
        grouped.setdefault(each.group, {})[each.name] = _value(each, raw.get(each.name), advice)
    arguments = grouped[None] | {name: kind(**grouped[name]) for name, kind in command.groups.items()}
    output, models = grouped["output"], grouped["output"].get("model", ())
    if command.models == "many" and not in_repl and not models:
        raise UsageError(f"MODEL is missing. {advice}")
    formats = {
        output.get("format"),
        "json" if output.get("json") else None,
        "names" if output.get("names_only") else None,
    } - {None}
    if len(formats) > 1:
        raise UsageError("--format, --json and -1 each choose the output. Give one of them.")
    return Call(
        arguments,
        [models] if isinstance(models, str) else list(models),
        Loading(**grouped["loading"]),
        next(iter(formats), None),
    )


def help_text(command: Command, in_repl: bool) -> str:
    click, context = _click(command, in_repl)
    lead = "" if in_repl else "tfinspect "
    examples = [lead + (text.replace(" MODEL", "") if in_repl else text) for text in command.examples]
    text = re.sub(r"\{(\S+)\}", r"\1", click.get_help(context))
    text = re.sub(r" <(list\[)?str\]?>", lambda match: " " * len(match[0]), text)  # every word is text to typer
    return f"{text}\n\nExamples:\n" + "".join(f"  {text}\n" for text in examples)


def _value(bound: Bound, raw: object, advice: str) -> Any:
    if bound.type is bool:
        return raw is True
    if bound.many:
        return tuple(_converted(bound, text) for text in raw) if isinstance(raw, list | tuple) else ()
    if isinstance(raw, str):
        return _converted(bound, raw)
    if bound.default is MISSING:
        raise UsageError(f"{bound.param.metavar} is missing. {advice}")
    return bound.default


def _converted(bound: Bound, text: str) -> Any:
    flag, choices = (bound.param.flags or [bound.param.metavar])[-1], bound.param.choices
    if choices and text not in choices:
        raise UsageError(
            f"{flag} does not take '{brief(text)}'.{did_you_mean(text, choices)} It takes: {' '.join(choices)}"
        )
    if bound.type is str:
        return text
    try:
        value = int(text) if bound.type is int and text.isdecimal() else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < 2**63 or (bound.type is int and value != int(value)):
        raise UsageError(f"{flag} takes a {'whole ' * (bound.type is int)}number of 0 or more, not '{brief(text)}'.")
    return bound.type(value)


def _click(command: Command, in_repl: bool) -> tuple[Any, Any]:
    click = _built(command.name, in_repl) if command.name in declare.HOMES else _build(command, in_repl)
    name = command.name if in_repl else f"tfinspect {command.name}"
    width = max(min(shutil.get_terminal_size().columns, 120) - 2, 50)
    return click, click.context_class(click, info_name=name, help_option_names=_HELP, terminal_width=width)


@functools.cache
def _built(name: str, in_repl: bool) -> Any:
    return _build(declare.find(name), in_repl)


def _build(command: Command, in_repl: bool) -> Any:
    def shell(**_: object) -> None:
        pass

    declared = [_declared(each) for each in parameters(command, in_repl)]
    shell.__signature__ = inspect.Signature(declared)  # type: ignore[attr-defined]
    shell.__annotations__ = {each.name: each.annotation for each in declared}
    app = typer.Typer(rich_markup_mode=None, add_completion=False)
    app.command(command.name, help=command.help)(shell)
    return typer.main.get_command(app)


def described(bound: Bound) -> str:
    text = bound.param.help + (" Repeatable." if bound.many and bound.param.flags else "")
    has_default = bound.type is not bool and not bound.many and bound.default not in (None, MISSING)
    return text + (f" Default: {bound.default}." if has_default and bound.param.flags else "")


def _declared(bound: Bound) -> inspect.Parameter:
    param, text = bound.param, described(bound)
    if param.flags:
        info = typer.Option(*param.flags, help=text, metavar=param.metavar or None, show_default=False)
    else:
        info = typer.Argument(help=text, metavar=param.metavar, show_default=False)
    kind = bool if bound.type is bool else list[str] if bound.many else str
    is_required = bound.default is MISSING and not param.flags and (not bound.many or bound.name == "model")
    default = inspect.Parameter.empty if is_required else False if bound.type is bool else None
    return inspect.Parameter(
        bound.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info]
    )
