"""The REPL: the same commands on one loaded model, typed or from a script."""

import io
import shutil
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

from tfinspect import notes
from tfinspect.api import METHODS, Model
from tfinspect.commands import declare
from tfinspect.commands.context import Context
from tfinspect.errors import Error, UsageError
from tfinspect.render import output
from tfinspect.render.reports.model_facts import KIND_NAMES
from tfinspect.render.screen import DTYPE, SHAPE, Line, wrap
from tfinspect.shell import dispatch, parser, words
from tfinspect.tensors.shapes import shape_text
from tfinspect.text import brief, count, printable

_EXPRESSIONS = """
An expression is made of names, literals, + - * / @ **, slices and methods. Put
names that are not plain identifiers in backticks: `dense/Relu`.square().sum(1)
{forms}

Tab completes, Ctrl-R searches the history, Ctrl-C stops a command, Ctrl-D quits.
help COMMAND shows its options and examples.
"""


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
    split = words.split(line)
    if not split:
        return 0
    name = split[0].text
    if name in ("quit", "exit"):
        raise _QuitError
    if name in ("help", "?"):
        output.write(parser.help_text(declare.find(split[1].text), in_repl=True) if split[1:] else _overview())
        return 0
    if name not in declare.HOMES and (any(mark in line for mark in "/`(") or context.model.find(name)):
        raise UsageError(f"There is no command '{brief(name)}'. For a value, write: eval {brief(line, 200)}")
    if name == "eval":
        split = words.with_signs(
            split, [flag for each in parser.parameters(declare.find(name), True) for flag in each.option.flags]
        )
    operators = {"eval": "+-*/@", "profile": "+-*/@", "feed": "="}.get(name)
    rest = words.joined(split[1:], operators) if operators else [word.text for word in split[1:]]
    return dispatch.run(declare.find(name, ("help", "quit")), rest, context)


def _overview() -> str:
    width = shutil.get_terminal_size().columns
    listed = "".join(brief(f"  {name:<10} {declare.find(name).summary}", width) + "\n" for name in declare.HOMES)
    forms = wrap(f"Methods: {' '.join(METHODS)}. Functions: concat(LIST, axis), stack(LIST, axis).", min(width, 80))
    return listed + _EXPRESSIONS.format(forms="\n".join(forms))


def _interact(context: Context) -> None:
    from tfinspect.shell.prompt import new_session

    session, greeted = None, None
    while True:
        if session is None or greeted is not context.model:
            with notes.progress("Opening"):
                session, greeted, greeting = new_session(context), context.model, _greeting(context.model)
            output.write(output.styled(greeting, sys.stdout.isatty()))
            threading.Thread(target=_warm_up, args=(greeted,), daemon=True).start()
        try:
            for line in session.prompt().splitlines():
                status = execute(context, line)
                if status == dispatch.INTERRUPTED:
                    notes.note("\nInterrupted.")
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


def _greeting(model: Model) -> list[Line]:
    ports, facts = model.io(infer=False), KIND_NAMES[model.kind]
    layer = None
    with suppress(Error):
        ops = model.needed_operations
        facts += f", {count(len(ops), 'op')}, {count(model.parameters, 'parameter')}"
        layer = next((op for op in ops if op.type in ("Relu", "Relu6", "Tanh", "MatMul", "Conv2D")), None)
    lines: list[Line] = [[(printable(model.file), "bold"), (f"  {facts}", "")]]
    for side, listed in (("input", ports.inputs), ("output", ports.outputs)):
        for port in listed[:3]:
            shape = "" if port.shape is None else f" {shape_text(port.shape)}"
            lines.append(
                [
                    (f"  {side:<7}", "dim"),
                    (printable(port.key or port.name), ""),
                    (f"  {port.dtype}", DTYPE),
                    (shape, SHAPE),
                ]
            )
        if len(listed) > 3:
            lines.append([(f"         and {len(listed) - 3:,} more, which io lists", "dim")])
    name = printable(model.short_name(layer) if layer else ports.outputs[0].name if ports.outputs else "NAME")
    lines.append([("Try these. Tab completes names, and help lists the commands.", "dim")])
    last = f"eval {name} --fill random" if model.has_weights else "weights"
    lines += [[(f"  {text}", "bold")] for text in ("tree", f"show {name}", last)]
    return lines
