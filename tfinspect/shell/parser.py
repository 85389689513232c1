"""A command's signature as a parser and a help text. It is the only module that uses click."""

import math
from collections.abc import Sequence
from dataclasses import MISSING
from typing import NamedTuple, cast

import click

from tfinspect.arguments import Option
from tfinspect.commands.declare import Command, Parameter, group_parameters
from tfinspect.commands.options import Loading
from tfinspect.errors import UsageError
from tfinspect.text import brief, did_you_mean

_MODEL = Option(metavar="MODEL", help="A GraphDef, SavedModel, checkpoint, Keras or TFLite file.", complete="file")
_SHELL, _LOADING = "shell", "loading"  # the groups of the parameters that no command's function declares


class Invocation(NamedTuple):
    """A parsed command line."""

    arguments: dict[str, object]  # for the command's function
    models: list[str]
    loading: Loading
    format: str | None


def parameters(command: Command, in_repl: bool) -> list[Parameter]:
    """All that a command takes. In the REPL the model is open already."""
    found = list(command.parameters())
    if command.formats:
        default = "a table on a terminal, TSV in a pipe" if command.formats[0] == "table" else command.formats[0]
        found += [
            Parameter(
                "format", Option("--format", choices=command.formats, help=f"Default: {default}."), str, group=_SHELL
            ),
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
        parsed = _parser(command.name, declared).make_context(command.name, list(words))
    except click.ClickException as error:
        raise UsageError(f"{error.format_message().rstrip('.')}. {advice}") from None
    if parsed.params["help"]:
        return None
    if parsed.args:
        raise UsageError(f"{command.name} does not take '{brief(parsed.args[0])}'. {advice}")
    groups: dict[str | None, dict[str, object]] = {name: {} for name in (None, _SHELL, _LOADING, *command.groups)}
    for each in declared:
        raw = parsed.params[_key(each)]
        if raw in (None, ()) and each.default is MISSING and (not each.many or each.name == "model"):
            raise UsageError(f"{' '.join([*each.option.flags[:1], each.option.metavar])} is missing. {advice}")
        if each.group is None or raw not in (None, (), False):
            groups[each.group][each.name] = _value(each, raw)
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
    from tfinspect.shell.help_pages import definitions, example, paragraph

    declared, lead = parameters(command, in_repl), "" if in_repl else "tfinspect "
    positional = [each for each in declared if not each.option.flags]
    parts = [paragraph(" ".join(["[OPTIONS]", *map(_usage, positional)]), f"Usage: {lead}{command.name} ")]
    parts += [paragraph(text, "  ") for text in command.help.split("\n\n")]
    options = [
        (f"{', '.join(each.option.flags)} {each.option.metavar}".strip(), each.description)
        for each in declared
        if each.option.flags
    ]
    sections = {
        "Arguments": [(each.option.metavar, each.description) for each in positional],
        "Options": [*options, ("-h, --help", "Show this message and exit.")],
    }
    parts += [f"{title}:\n{definitions(rows)}" for title, rows in sections.items() if rows]
    examples = [lead + (text.replace(" MODEL", "") if in_repl else text) for text in command.examples]
    return "\n".join([*parts, "Examples:\n" + "".join(example(text) for text in examples)])


def _usage(parameter: Parameter) -> str:
    is_required = parameter.default is MISSING and (not parameter.many or parameter.name == "model")
    return (parameter.option.metavar if is_required else f"[{parameter.option.metavar}]") + "..." * parameter.many


def _parser(name: str, declared: Sequence[Parameter]) -> click.Command:
    """It takes every value as text, and requires nothing, so that the messages about values are ours."""
    params: list[click.Parameter] = [click.Option(["-h", "--help"], is_flag=True)]
    for each in declared:
        if not each.option.flags:
            params.append(
                click.Argument([_key(each)], nargs=-1 if each.many else 1, required=False, type=click.UNPROCESSED)
            )
        elif each.type is bool:
            params.append(click.Option([*each.option.flags, _key(each)], is_flag=True))
        else:
            params.append(click.Option([*each.option.flags, _key(each)], multiple=each.many, type=click.UNPROCESSED))
    return click.Command(name, {"allow_extra_args": True}, params=params, add_help_option=False)


def _key(parameter: Parameter) -> str:
    """Its name for click. Two groups may each have a parameter of one name."""
    return f"{parameter.group or 'own'}_{parameter.name}"


def _value(parameter: Parameter, raw: str | bool | tuple[str, ...] | None) -> object:
    if isinstance(raw, tuple):
        return _pairs(parameter, raw) if parameter.pairs else tuple(_converted(parameter, text) for text in raw)
    if isinstance(raw, str):
        return _converted(parameter, raw)
    return parameter.default if raw is None else raw


def _pairs(parameter: Parameter, items: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items:
        name, equals, text = item.partition("=")
        if not equals or not name.strip():
            raise UsageError(
                f"{_label(parameter)} takes a name and a value, as in {parameter.option.metavar}, not '{brief(item)}'."
            )
        if name.strip() in found:
            raise UsageError(f"{_label(parameter)} names {brief(name)} twice. Give it once.")
        found[name.strip()] = text
    return found


def _converted(parameter: Parameter, text: str) -> object:
    flag, choices, is_whole = _label(parameter), parameter.option.choices, parameter.type is int
    if choices and text not in choices:
        raise UsageError(
            f"{flag} does not take '{brief(text)}'.{did_you_mean(text, choices)} It takes: {' '.join(choices)}"
        )
    if parameter.type is str:
        return text
    try:
        value = int(text) if is_whole and text.isdecimal() else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < 2**63 or (is_whole and value != int(value)):
        raise UsageError(f"{flag} takes a {'whole ' * is_whole}number of 0 or more, not '{brief(text)}'.")
    return parameter.type(value)


def _label(parameter: Parameter) -> str:
    return parameter.option.flags[-1] if parameter.option.flags else "The command"
