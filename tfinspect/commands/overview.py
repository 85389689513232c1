"""Commands about a model as a whole (`info`, `io`, `types`, `functions` and `summary`), and `cache`."""

from typing import Annotated

from tfinspect.api.model import cache_entries, clear_cache
from tfinspect.backends.options import RunOptions, Selection
from tfinspect.base import notes
from tfinspect.base.arguments import Option
from tfinspect.base.cache import folder, limit
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import count, size, some
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import AsStored, Feeds, Patterns, Regex, Runs, Warmup, as_typed, depth_option, option_of
from tfinspect.render.report import Report
from tfinspect.render.reports.layers import summary_listing
from tfinspect.render.reports.model_facts import InfoReport, IoReport
from tfinspect.render.reports.tables import cache_listing, function_listing, type_listing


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


@command("cache", "cache --clear", columns="kind, bytes, used, path", models="none")
def cache(
    context: Context,
    clear: Annotated[bool, Option("--clear", help="Remove the entries, but for those that are in use.")],
    action: Annotated[str | None, Option(choices=("clear",), help="The same as --clear.")] = None,
) -> Report:
    """What is kept between commands: unpacked archives, exported Keras files, shapes and TensorFlow's definitions.

    All of it can be made again. TFINSPECT_CACHE_GB sets its size, past which the oldest entries go.
    """
    if clear or action:
        removed = clear_cache()
        notes.note(f"Removed {count(len(removed), 'item')}, {size(sum(each.bytes for each in removed))}.")
    return cache_listing(cache_entries(), str(folder()), limit())


@command(
    "summary MODEL",
    "summary MODEL --time --fill random",
    columns="name, kind, outputs, dtypes, shapes, parameters, macs; with --time also microseconds",
)
def summary(
    context: Context,
    time: Annotated[bool, Option("--time", help="Profile the model, and add each layer's time.")],
    memory: Annotated[bool, Option("--memory", help="Add the bytes of activations that are live at once.")],
    feeds: Feeds,
    how: RunOptions,
    as_stored: AsStored,
    scope: Annotated[
        str | None, Option(metavar="SCOPE", help="List the parts of this layer.", complete="scope")
    ] = None,
    depth: Annotated[int, depth_option("More than 1 splits layers into their parts.")] = 1,
    runs: Runs = 10,
    warmup: Warmup = 2,
) -> Report:
    """The layers in the order of the data: output shapes, parameters and multiply-accumulates.

    Multiply-accumulates are those of matrix products, einsums and convolutions, with an unknown batch as 1.
    """
    if not time and (feeds or "fill" in how):
        raise UsageError("Feeds are for timing the layers. Add --time, or give an input's size with --shape.")
    rows = context.model.summary(
        scope,
        depth,
        time=time,
        memory=memory,
        feeds=as_typed(feeds),
        runs=runs,
        warmup=warmup,
        optimize=not as_stored,
        **how,
    )
    return summary_listing(rows, memory)
