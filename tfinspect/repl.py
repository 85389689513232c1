"""The REPL: the same commands on one loaded model, typed or from a script, with `>` and `>>` to redirect output."""

import io
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout, suppress
from typing import NamedTuple, cast

from tfinspect.api.model import Model, load
from tfinspect.base import files, notes
from tfinspect.base.errors import Error, UsageError
from tfinspect.base.text import brief, count
from tfinspect.commands.context import Context
from tfinspect.expressions.methods import METHODS
from tfinspect.render import output
from tfinspect.shell import catalogue, dispatch, parser, words
from tfinspect.shell.words import ARROWS, Word

_HELP = (
    "An expression is made of names, literals, + - * / @ **, slices and methods. "
    "Put names that are not plain identifiers in backticks: `dense/Relu`.square().sum(1)",
    f"Methods: {' '.join(METHODS)}. Functions: concat(LIST, axis), stack(LIST, axis).",
    "COMMAND > FILE writes the output to a file, and >> adds it. "
    "Tab completes, Ctrl-R searches the history, Ctrl-C stops a command, Ctrl-D quits. "
    "help COMMAND shows its options and examples.",
)


class _Redirection(NamedTuple):
    path: str
    appends: bool

    @property
    def exists(self) -> bool:
        return os.path.exists(os.path.expanduser(self.path))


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
    """The lines of stdin, whether LF, CRLF or CR ends them. Undecodable bytes are kept, as in a command line."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(newline=None, errors="surrogateescape")
    return sys.stdin


def execute(context: Context, line: str) -> int:
    return dispatch.guarded(lambda: _run(context, line.lstrip("\ufeff").strip()), in_repl=True)


def _run(context: Context, line: str) -> int:
    if line.split(None, 1)[:1] == ["let"] and "=" in line:
        return dispatch.run(catalogue.find("let"), ["--", line[3:]], context)
    split, target = _split_redirection(words.split(line))
    if not split:
        return 0
    if target is None:
        return _command(context, split, line)
    _check_redirection(context, split, target)
    return _run_into(target, context.model, lambda: _command(context, split, line))


def _command(context: Context, split: list[Word], line: str) -> int:
    name = split[0].text
    if name in ("quit", "exit"):
        raise _QuitError
    if name in ("help", "?"):
        output.write(parser.help_text(catalogue.find(split[1].text), in_repl=True) if split[1:] else _overview())
        return 0
    is_command = name in catalogue.HOMES or name in catalogue.ALIASES
    if not is_command and (any(mark in line for mark in "/`(") or context.model.find(name)):
        raise UsageError(f"There is no command '{brief(name)}'. For a value, write: eval {brief(line, 200)}")
    if name == "eval":
        flags = [flag for each in parser.parameters(catalogue.find(name), True) for flag in each.option.flags]
        split = words.with_signs(split, flags)
    operators = {"eval": "+-*/@", "profile": "+-*/@", "feed": "="}.get(name)
    rest = words.joined(split[1:], operators) if operators else [word.text for word in split[1:]]
    return dispatch.run(catalogue.find(name, ("help", "quit")), rest, context)


def _overview() -> str:
    return parser.overview(map(catalogue.find, catalogue.HOMES), "", "\n\n".join(_HELP), in_repl=True)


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
    with suppress(Error, OSError, ValueError, AssertionError), notes.silenced():
        model.warm_up()


def _split_redirection(line: list[Word]) -> tuple[list[Word], _Redirection | None]:
    """The words of the command itself, and where its output goes."""
    at = next((at for at, word in enumerate(line) if word.text in ARROWS and not word.quoted), None)
    if at is None:
        return line, None
    arrow, *after = (word.text for word in line[at:])
    if after and re.fullmatch(r"=.*|[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", after[0]):
        raise _no_comparison(after[0])
    if not at or len(after) != 1 or after[0] in ("", *ARROWS):
        raise UsageError(
            f"{arrow} stands between a command and one file's name, at the end of the line: ls --json {arrow} ops.json"
        )
    return line[:at], _Redirection(after[0], arrow == ">>")


def _check_redirection(context: Context, split: list[Word], target: _Redirection) -> None:
    """Refuse a command that prints nothing, what looks like a comparison, and a file of the model that `diff` reads."""
    name, *rest = (word.text for word in split)
    if name in ("quit", "exit") or (name in catalogue.REPL_ONLY and not catalogue.find(name).formats):
        raise UsageError(f"{name} has no output to write to a file. Leave out the > and the file's name.")
    if name == "eval" and (target.path in context.model.named_tensors or context.model.find(target.path)):
        raise _no_comparison(target.path)
    if name == "diff" and target.exists and (call := parser.parse(catalogue.find(name), rest, in_repl=True)):
        path, checkpoint = (cast(str, call.arguments[key]) for key in ("other", "other_checkpoint"))
        with load(path, checkpoint=checkpoint, any_tags=True, weights_only=True) as other:
            other.writable(target.path)


def _no_comparison(operand: str) -> UsageError:
    return UsageError(
        "> sends the output to a file, and expressions have no comparisons. "
        f"If {brief(operand)} is a file's name, write it as ./{brief(operand)}"
    )


def _run_into(target: _Redirection, model: Model, action: Callable[[], int]) -> int:
    """Run a command, and write what it would print to a pipe. If it fails, the file stays as it was."""
    path = model.writable(target.path)
    with redirect_stdout(io.StringIO()) as printed:
        status = action()
    text = printed.getvalue()
    earlier = files.read_bytes(path) if target.appends and target.exists else b""
    with files.write_whole(path) as file:
        file.write(earlier + text.encode(errors="backslashreplace"))
    lines = count(text.count("\n"), "line")
    notes.note(f"{'Added' if target.appends else 'Wrote'} {lines} to {path}.")
    return status
