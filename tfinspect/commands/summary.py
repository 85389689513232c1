"""The command that lists a model's layers."""

from typing import Annotated

from tfinspect.api import RunOptions
from tfinspect.arguments import Option
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import AsStored, Feeds, Runs, Warmup, as_typed
from tfinspect.errors import UsageError
from tfinspect.render.report import Report
from tfinspect.render.reports.layers import summary_listing


@command(
    "summary MODEL",
    "summary MODEL --time --fill random",
    columns="name, kind, outputs, dtypes, shapes, parameters, macs; with --time also microseconds",
)
def summary(
    context: Context,
    time: Annotated[bool, Option("--time", help="Profile the model, and add each layer's time.")],
    feeds: Feeds,
    how: RunOptions,
    as_stored: AsStored,
    scope: Annotated[
        str | None, Option(metavar="SCOPE", help="List the parts of this layer.", complete="scope")
    ] = None,
    depth: Annotated[int, Option("-d", "--depth", metavar="N", help="More than 1 splits layers into their parts.")] = 1,
    runs: Runs = 10,
    warmup: Warmup = 2,
) -> Report:
    """The layers in the order of the data: output shapes, parameters and multiply-accumulates.

    Multiply-accumulates are those of matrix products, einsums and convolutions, with an unknown batch as 1.
    """
    if not time and (feeds or "fill" in how):
        raise UsageError("Feeds are for timing the layers. Add --time, or give an input's size with --shape.")
    rows = context.model.summary(
        scope, depth, time=time, feeds=as_typed(feeds), runs=runs, warmup=warmup, optimize=not as_stored, **how
    )
    return summary_listing(rows)
