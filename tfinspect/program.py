"""The `tfinspect` program's commands: those that it shares with the REPL, and its own."""

import gc
import os
from collections.abc import Sequence
from typing import Annotated

from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief
from tfinspect.commands.context import Context
from tfinspect.commands.declare import Command
from tfinspect.render import output
from tfinspect.render.report import Report
from tfinspect.shell import catalogue, dispatch, parser


class _Status(Report):
    """An exit status, and perhaps text that has only one format."""

    preferred = "text"

    def __init__(self, status: int = 0, text: str = "") -> None:
        self.status, self._text = status, text

    def text(self, format: str) -> str:
        return self._text


def _repl(
    context: Context,
    script: Annotated[
        tuple[str, ...], Option("-c", "--command", metavar="COMMAND", help="Run this in place of prompting.")
    ],
) -> Report:
    """All the commands on one loaded model, with completion and history.

    With -c or piped input it runs a script, and stops at the first failure with that command's status.
    """
    from tfinspect import repl

    gc.enable()
    return _Status(repl.start(context, script))


def _completion(
    context: Context, shell: Annotated[str, Option(choices=("bash", "zsh", "fish"), help="Your shell.")]
) -> Report:
    """Print a shell's script for completing commands and op names."""
    from tfinspect.shell.scripts import SCRIPTS

    return _Status(text=SCRIPTS[shell].lstrip())


_REPL_EXAMPLES = ("repl MODEL", "repl MODEL -c 'feed image=random' -c 'eval conv1/Relu'")
OWN = {
    "repl": Command("repl", _repl, _REPL_EXAMPLES, formats=(), prompts=True),
    "completion": Command("completion", _completion, ("completion bash >> ~/.bashrc",), formats=(), models="none"),
}


def commands() -> list[Command]:
    return [*(catalogue.find(name) for name in catalogue.HOMES if name not in catalogue.REPL_ONLY), *OWN.values()]


def run(words: Sequence[str]) -> int:
    name, *rest = words or ["--help"]
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("help", "--help", "-h"):
        output.write(_overview())
        return 0 if words else UsageError.status
    if name == "__complete":
        from tfinspect.shell.scripts import answer

        output.write(answer(" ".join(rest), list(OWN.values())))
        return 0
    if name in catalogue.REPL_ONLY:
        raise UsageError(f"{name} is a command of the REPL. Start that with: tfinspect repl MODEL")
    if name not in catalogue.HOMES and name not in OWN and (os.path.exists(name) or name.startswith("-")):
        example = "ls MODEL --json" if name.startswith("-") else f"info {brief(name, 200)}"
        raise UsageError(f"A command comes first, as in: tfinspect {example}")
    context = Context()
    try:
        return dispatch.run(OWN.get(name) or catalogue.find(name, tuple(OWN)), rest, context)
    finally:
        context.close()


def _overview() -> str:
    about = "Look inside a SavedModel, GraphDef, checkpoint, Keras, TFLite, TF.js or ONNX file."
    epilog = "tfinspect COMMAND --help shows its options and examples; --version the version."
    return parser.overview(commands(), about, epilog, in_repl=False)
