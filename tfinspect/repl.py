"""The REPL: the same commands on one loaded model, typed or from a script."""

import io
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import cast

from tfinspect import notes
from tfinspect.api import METHODS, Model, load
from tfinspect.commands import declare
from tfinspect.commands.context import Context
from tfinspect.errors import Error, UsageError
from tfinspect.render import output
from tfinspect.shell import dispatch, help_pages, parser, redirection, words
from tfinspect.text import brief

_HELP = (
    "An expression is made of names, literals, + - * / @ **, slices and methods. "
    "Put names that are not plain identifiers in backticks: `dense/Relu`.square().sum(1)",
    f"Methods: {' '.join(METHODS)}. Functions: concat(LIST, axis), stack(LIST, axis).",
    "COMMAND > FILE writes the output to a file, and >> adds it. "
    "Tab completes, Ctrl-R searches the history, Ctrl-C stops a command, Ctrl-D quits. "
    "help COMMAND shows its options and examples.",
)


class _QuitError(BaseException):
    pass


def start(context: Context, script: Iterable[str]) -> int:
    """Run the script, or piped input, or else prompt. A script stops at the first failure, with its status."""
    context.open()
    context.in_repl = True
    with suppress(_QuitError):
        if script or not sys.stdin.isatty():
            for line in script or _piped_lines():
                if status := execute(context, line):
                    return status
        else:
            _interact(context)
    return 0


def _piped_lines() -> Iterable[str]:
    """The lines of stdin, whether LF, CRLF or CR ends them. Bytes that are not text stay, as in a command line."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(newline=None, errors="surrogateescape")
    return sys.stdin


def execute(context: Context, line: str) -> int:
    return dispatch.guarded(lambda: _run(context, line.lstrip("\ufeff").strip()), in_repl=True)


def _run(context: Context, line: str) -> int:
    if line.split(None, 1)[:1] == ["let"] and "=" in line:
        return dispatch.run(declare.find("let"), ["--", line[3:]], context)
    split, target = redirection.taken_from(words.split(line))
    if not split:
        return 0
    if target is None:
        return _command(context, split, line)
    _check_redirection(context, split, target)
    return redirection.run_into(target, context.model, lambda: _command(context, split, line))


def _check_redirection(context: Context, split: list[words.Word], target: redirection.Redirection) -> None:
    """Refuse a command that prints nothing, what looks like a comparison, and a file of the model that `diff` reads."""
    name, *rest = (word.text for word in split)
    if name in ("quit", "exit") or (name in declare.REPL_ONLY and not declare.find(name).formats):
        raise UsageError(f"{name} has no output to write to a file. Leave out the > and the file's name.")
    if name == "eval" and (target.path in context.model.named_tensors or context.model.find(target.path)):
        raise redirection.no_comparison(target.path)
    if name == "diff" and target.exists and (call := parser.parse(declare.find(name), rest, in_repl=True)):
        path, checkpoint = (cast(str, call.arguments[key]) for key in ("other", "other_checkpoint"))
        with load(path, checkpoint=checkpoint, any_tags=True, weights_only=True) as other:
            other.writable(target.path)


def _command(context: Context, split: list[words.Word], line: str) -> int:
    name = split[0].text
    if name in ("quit", "exit"):
        raise _QuitError
    if name in ("help", "?"):
        output.write(parser.help_text(declare.find(split[1].text), in_repl=True) if split[1:] else _overview())
        return 0
    if name not in (*declare.HOMES, *declare.ALIASES) and (
        any(mark in line for mark in "/`(") or context.model.find(name)
    ):
        raise UsageError(f"There is no command '{brief(name)}'. For a value, write: eval {brief(line, 200)}")
    if name == "eval":
        split = words.with_signs(
            split, [flag for each in parser.parameters(declare.find(name), True) for flag in each.option.flags]
        )
    operators = {"eval": "+-*/@", "profile": "+-*/@", "feed": "="}.get(name)
    rest = words.joined(split[1:], operators) if operators else [word.text for word in split[1:]]
    return dispatch.run(declare.find(name, ("help", "quit")), rest, context)


def _overview() -> str:
    listed = help_pages.definitions((name, declare.find(name).summary) for name in declare.HOMES)
    return "\n".join([listed, *map(help_pages.paragraph, _HELP)])


def _interact(context: Context) -> None:
    from tfinspect.shell.banner import banner
    from tfinspect.shell.prompt import new_session

    session, greeted = None, None
    while True:
        if session is None or greeted is not context.model:
            with notes.progress("Opening"):
                session, greeted, greeting = new_session(context), context.model, banner(context.model)
            output.write(output.styled(greeting, sys.stdout.isatty()))
            threading.Thread(target=_warm_up, args=(greeted,), daemon=True).start()
        try:
            for line in session.prompt().splitlines():
                status = execute(context, line)
                if status == dispatch.INTERRUPTED:
                    print(file=sys.stderr)  # past the ^C that the terminal echoed
                    notes.note("Interrupted.")
                if status > 1:
                    break
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _warm_up(model: Model) -> None:
    """Load TensorFlow and infer the shapes while the user types. A failure shows when a command needs them."""
    with suppress(Error, OSError, ValueError, AssertionError), notes.listening(notes.Silent()):
        model.warm_up()
