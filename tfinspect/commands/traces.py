"""Commands that measure a run of the model (`trace` and `profile`), and `devices`."""

import json
from functools import partial
from typing import Annotated

from tfinspect.api.model import devices as list_devices
from tfinspect.backends.options import DataOptions, RunOptions, Selection
from tfinspect.base import files, notes
from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, count
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import (
    AsStored,
    Feeds,
    Patterns,
    Regex,
    Runs,
    Warmup,
    as_sources,
    as_typed,
    file_option,
    option_of,
)
from tfinspect.render.report import Report
from tfinspect.render.reports.statistics import FirstBad, Traces, cost_listing
from tfinspect.render.reports.tables import device_listing


@command(
    "trace MODEL --fill random",
    "trace MODEL --first-bad -f image=@digit.png",
    columns="name, type, dtype, shape, min, max, mean, std, zeros, nan, inf, runs; with --by layer also layer",
)
def trace(
    context: Context,
    patterns: Patterns,
    regex: Regex,
    first_bad: Annotated[
        bool,
        Option("--first-bad", help="Only the first op to make NaN or Inf from finite inputs; exit 1 if there is one."),
    ],
    which: Selection,
    feeds: Feeds,
    how: RunOptions,
    sampled: DataOptions,
    save: Annotated[
        str | None,
        file_option(
            "--save", "FILE", "Write the values of the listed outputs as .npz, or of a single one as .npy or .png."
        ),
    ] = None,
    by: Annotated[str, Option("--by", choices=("op", "layer"), help="Every op's outputs, or each layer's.")] = "op",
) -> Report:
    """One run, with statistics for every output in dependency order."""
    model, given = context.model, as_typed(feeds)
    picture = model.writable(save) if save and save.lower().endswith(".png") else None
    run = partial(model.first_bad if first_bad else model.trace, None, given, patterns=patterns, regex=regex, by=by)
    found = context.so_far(
        lambda: run(save=None if picture else save, values=bool(picture), **which, **as_sources(sampled), **how)
    )
    is_narrowed = bool(patterns or which.get("types") or which.get("function"))
    report = Traces(found) if isinstance(found, list) else FirstBad(found, is_narrowed)
    if picture and (report.items or not first_bad):
        from tfinspect.render.pictures import save_picture

        if len(report.items) != 1:
            raise UsageError(f"A picture shows one tensor, and there are {len(report.items)}. Narrow the trace to one.")
        save_picture(next(reversed(report.items[0].arrays), None), None, picture)
    return report


@command(
    "profile MODEL --fill random",
    "profile MODEL --fill random --by type",
    columns="name, type, microseconds, share, bytes, calls, device",
)
def profile(
    context: Context,
    names: Annotated[
        tuple[str, ...],
        Option(metavar="NAME", help="What to run. Default: the outputs that io shows.", complete="name"),
    ],
    feeds: Feeds,
    how: RunOptions,
    as_stored: AsStored,
    by: Annotated[str, Option("--by", choices=("op", "type", "layer", "scope"), help="What a row is.")] = "op",
    depth: Annotated[
        int, Option("-d", "--depth", metavar="N", help="Levels of scopes, past those that all the work shares.")
    ] = 1,
    runs: Runs = 10,
    warmup: Warmup = 2,
    top: Annotated[int | None, Option("-k", "--top", metavar="N", help="Only the slowest rows.")] = None,
    chrome_trace: Annotated[
        str | None, file_option("--chrome-trace", "FILE.json", "Write the last run for chrome://tracing or Perfetto.")
    ] = None,
) -> Report:
    """Time and output bytes per op, type, layer or scope, over warmed-up runs.

    TensorFlow's optimiser is on, as in serving, so ops that it fuses are one row, with a type such as FusedConv2D.
    """
    model = context.model
    destination = chrome_trace and model.writable(chrome_trace)
    measured = model.profile(names or None, as_typed(feeds), runs=runs, warmup=warmup, optimize=not as_stored, **how)
    if destination:
        with files.write_whole(destination) as file:
            file.write(json.dumps({"traceEvents": measured.events}).encode())
        notes.note(f"Wrote {count(len(measured.events), 'event')} to {brief(destination, 200)}.")
    return cost_listing(measured, measured.by(by, depth), top)


@command("devices", columns="name, type, memory (in bytes), full_name", models="none")
def devices(context: Context, target: Annotated[str | None, option_of(RunOptions, "target")] = None) -> Report:
    """The devices that TensorFlow offers."""
    return device_listing(list_devices(target, verbose=context.loading.get("verbose", False)))
