"""Commands about a model as a whole."""

from typing import Annotated

from tfinspect import notes
from tfinspect.api import Selection
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Patterns, Regex, option_of
from tfinspect.notes import spelled
from tfinspect.render.report import Report
from tfinspect.render.reports.model_facts import InfoReport, IoReport
from tfinspect.render.reports.tables import function_listing, type_listing
from tfinspect.text import some


@command("info MODEL", columns="a field and its value; `input`, `output` and `problem` rows have several values")
def info(context: Context) -> Report:
    """What is this file? Its kind, signatures, size and problems.

    It does not start TensorFlow, so it shows only the shapes and the problems that the file itself reveals.
    """
    return InfoReport(context.open(any_tags=True, weights_only=True).info())


@command(
    "io MODEL", "io MODEL --json", columns="side (input, output or feature), key, name, op, index, dtype, shape, reason"
)
def io(context: Context) -> Report:
    """What do I feed and fetch?

    Without a signature these are guesses, each with its reason. An input that takes tf.Examples lists its features.
    """
    model = context.model
    if others := [key for key in model.signatures if key != model.signature]:
        lead = "Other signatures" if model.signature else "No signature is the default"
        notes.note(f"{lead}: {some(others, 12)}. Choose with {spelled().option('signature', 'KEY')}.")
    return IoReport(model.io())


@command("types MODEL", columns="type, count, registered")
def types(context: Context, wanted: Annotated[tuple[str, ...], option_of(Selection, "wanted")]) -> Report:
    """How many ops of each type, and which types are not registered.

    It counts every stored op in every function, unless -s or --for narrows it.
    """
    return type_listing(context.model.types(wanted))


@command("functions MODEL", columns="name, arguments, results, ops, callers")
def functions(context: Context, patterns: Patterns, regex: Regex) -> Report:
    """The function library: arguments, results, size and callers.

    A caller inside another function is named FUNCTION/OP.
    """
    return function_listing(context.model.functions(patterns, regex=regex))
