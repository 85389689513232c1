"""Running one command line, and the one place where its errors become messages and statuses."""

import errno
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from tfinspect.base import notes
from tfinspect.base.errors import Error, MissingFeedsError, RunError, UsageError
from tfinspect.commands import declare
from tfinspect.commands.context import Context
from tfinspect.commands.spelling import CommandLineSpelling, ReplSpelling
from tfinspect.render import output
from tfinspect.render.console import Console
from tfinspect.shell import parser

BUG, INTERRUPTED, CLOSED_PIPE = 70, 130, 141


def run(command: declare.Command, words: Sequence[str], context: Context) -> int:
    """Parse the words after the command's name, run it, and print its report."""
    call = parser.parse(command, words, context.in_repl)
    if call is None:
        output.write(parser.help_text(command, context.in_repl))
        return 0
    if not context.in_repl:
        context.paths, context.loading = call.models, call.loading
        groups = [call.arguments, *(each for each in call.arguments.values() if isinstance(each, dict))]
        context.shapes = next((each["shapes"] for each in groups if isinstance(each.get("shapes"), dict)), {})
    context.format, context.is_partial = call.format, False
    try:
        with nullcontext() if command.prompts else notes.progress("Working"):
            report = command.function(context, **call.arguments)
    except MissingFeedsError as error:
        raise UsageError(*error.args, *_feeding_advice(error, command.name, words, context.in_repl)) from None
    if report is None:
        return 0
    output.show(report, call.format, context.loaded)
    return INTERRUPTED if context.is_partial else report.status


def guarded(action: Callable[[], int], in_repl: bool) -> int:
    """The status of an action. Whatever goes wrong, the user gets one message and no traceback."""
    console = Console(ReplSpelling() if in_repl else CommandLineSpelling())
    try:
        with notes.listening(console):
            return action()
    except Error as error:
        console.error(*error.args)
        return error.status
    except KeyboardInterrupt:
        return INTERRUPTED
    except MemoryError:
        console.error("Out of memory. Use a smaller input, or ask for fewer outputs.")
        return RunError.status
    except OSError as error:
        return failed_io(error)
    except Exception as error:
        if os.environ.get("TFINSPECT_DEBUG"):
            raise
        console.error(
            f"This is a bug in tfinspect: {type(error).__name__}: {error}. "
            "Please report it, with what TFINSPECT_DEBUG=1 prints for the same command."
        )
        return BUG


def failed_io(error: OSError) -> int:
    """Report an OS error that nothing else has handled, and return its status. Most come from writing to stdout."""
    if isinstance(error, BrokenPipeError):
        _drop_stdout()
        return CLOSED_PIPE
    if error.filename is None and not sys.stdout.isatty():
        _drop_stdout()
    cause = f"{error.strerror or error}. Check the disk and its permissions"
    if error.errno == errno.EBADF and error.filename is None:
        cause = "stdout is closed. To discard the output, send it to /dev/null"
    Console(CommandLineSpelling()).error(f"{error.filename or 'Cannot write the output'}: {cause}.")
    return RunError.status


def _drop_stdout() -> None:
    """Keep Python from trying the failed write again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _feeding_advice(error: MissingFeedsError, name: str, words: Sequence[str], in_repl: bool) -> list[str]:
    flags = error.flags
    example = "feed " + " ".join(flags[1::2]) if in_repl else shlex.join(["tfinspect", name, *words, *flags])
    return ["Give each a literal, @FILE, zeros, ones or random, or add --fill random. To start with:", f"  {example}"]
