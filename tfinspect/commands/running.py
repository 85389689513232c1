"""Commands that run the model."""

import json
from typing import Annotated, Any

from tfinspect import files, notes, workspace
from tfinspect.commands.context import Context
from tfinspect.commands.declare import Param, command
from tfinspect.commands.options import Covering, Feeding, Patterns, Regex, Target, Tolerances
from tfinspect.errors import UsageError
from tfinspect.graph.pins import short_name
from tfinspect.names import selection
from tfinspect.render.report import Column, Listing, Report
from tfinspect.signatures import guesses
from tfinspect.text import brief, count, printable, size

Expressions = Annotated[
    tuple[str, ...],
    Param(metavar="EXPR", help="A name or an expression. Default: the outputs that io shows.", complete="name"),
]


@command(
    "eval MODEL --fill random",
    "eval MODEL conv1/Relu -f image=@digit.png --view heatmap",
    "eval MODEL 'probabilities.argmax()' -f image=@digit.png",
    columns="name, dtype, shape, value (as JSON), iterations (as JSON, inside a loop or branch)",
)
def eval_(
    context: Context,
    expressions: Expressions,
    feeding: Feeding,
    tolerances: Tolerances,
    full: Annotated[bool, Param("--full", help="Show every value.")],
    view: Annotated[
        str | None, Param("--view", choices=("hist", "heatmap", "image", "topk"), help="Another way to see the values.")
    ] = None,
    labels: Annotated[
        str | None, Param("--labels", metavar="FILE", help="Class names for topk, one a line.", complete="file")
    ] = None,
    top: Annotated[int, Param("-k", "--top", metavar="N", help="How many entries topk shows.")] = 5,
    save: Annotated[
        str | None,
        Param(
            "--save", metavar="FILE", help="Write the results as .npy or .npz, or a picture as .png.", complete="file"
        ),
    ] = None,
    expect: Annotated[
        str | None,
        Param("--expect", metavar="FILE", help="Exit 1 unless the results match an earlier --save.", complete="file"),
    ] = None,
) -> Report:
    """The values of outputs and expressions, inside loops too."""
    feeds, how = context.request(feeding)
    from tfinspect.render.value_views import Look, Values

    model = context.model
    tensors = [context.tensor(text) for text in expressions]
    look = Look(view or ("topk" if labels else None), full, _labels(labels) if labels else (), top)
    if save:
        _check_destination(context.writable(save), len(tensors or model.opened.default_outputs()))
    values = model.run(tensors or None, feeds, **how)
    for value, text in zip(values, expressions, strict=False):
        value.name = text if model.opened.is_added(value.name) else value.name
    for value in values if labels else ():
        if value.array is not None and value.array.shape[-1:] != (len(look.labels),):
            notes.note(
                f"{labels} has {count(len(look.labels), 'label')}, which is not the last dimension of "
                f"{printable(value.name)}."
            )
    report = Values(values, look)
    if expect:
        mismatches = model.expect(expect, values, rtol=tolerances.rtol, atol=tolerances.atol)
        for name, detail in mismatches:
            notes.note(f"{printable(name)} does not match {expect}: {detail}.")
        report.status = int(bool(mismatches))
    if save:
        _save(save, [(value.key or value.name, value.array) for value in values if value.array is not None], view)
    return report


def _check_destination(path: str, total: int) -> None:
    from tfinspect.compare import saved

    if not path.lower().endswith(".png"):
        saved.check_suffix(path, total)
    elif total != 1:
        raise UsageError(f"A picture shows one tensor, and there are {total}. Name one.")


def _save(path: str, arrays: list[tuple[str, Any]], view: str | None) -> None:
    from tfinspect.compare import saved

    if path.lower().endswith(".png") and arrays:
        from tfinspect.render.pictures import save_picture

        save_picture(arrays[0][1], view, path)
    else:
        saved.save(path, arrays)


def _labels(path: str) -> list[str]:
    """Lines, a JSON list, or a JSON object whose keys are the indices."""
    text = files.read_text(path)
    try:
        parsed = json.loads(text)
        entries = [parsed[str(index)] for index in range(len(parsed))] if isinstance(parsed, dict) else parsed
        return [str(entry[-1] if isinstance(entry, list) and entry else entry) for entry in entries]
    except (ValueError, KeyError, TypeError, RecursionError):
        return text.rstrip("\r\n").splitlines()


@command(
    "trace MODEL --fill random",
    "trace MODEL --first-bad -f image=@digit.png",
    columns="name, type, dtype, shape, min, max, mean, std, zeros, nan, inf, runs",
)
def trace(
    context: Context,
    patterns: Patterns,
    regex: Regex,
    first_bad: Annotated[
        bool,
        Param("--first-bad", help="Only the first op to make NaN or Inf from finite inputs; exit 1 if there is one."),
    ],
    covering: Covering,
    feeding: Feeding,
    save: Annotated[
        str | None,
        Param(
            "--save",
            metavar="FILE.npz",
            help="Write the values of the listed outputs, from a second run.",
            complete="file",
        ),
    ] = None,
) -> Report:
    """One run, with statistics for every output in dependency order."""
    feeds, how = context.request(feeding)
    from tfinspect.render.measures import FirstBad, Traces
    from tfinspect.run import tracing

    model = context.model
    if save:
        _check_destination(context.writable(save), 1 if save.lower().endswith(".npy") else 0)
    targets = [context.tensor(name).output for name in covering.wanted] or model.opened.default_outputs()
    if covering.everything:
        targets += [value for op in guesses.computing(model.opened.stored) for value in op.outputs]
    traces = model.trace(targets, feeds, **how)
    ops = [op for op in dict.fromkeys(each.output.op for each in traces) if not (covering.raw and op.graph.caller)]
    if covering.function:
        model.opened.stored.function_graph(covering.function)
        ops = [op for op in ops if op.graph.body.function == covering.function]
    listed = set(selection.narrowed(ops, patterns, regex, covering.types, "" if first_bad else context.scope))
    report = (
        FirstBad(tracing.first_bad(traces, listed))
        if first_bad
        else Traces([t for t in traces if t.output.op in listed])
    )
    if save:
        outputs = [each.output for shown in report.items for each in (shown, *shown.inputs)]
        _check_destination(save, len(outputs))
        _save(
            save,
            [(value.name, value.array) for value in model.run(outputs, feeds, **how) if value.array is not None],
            None,
        )
    return report


@command(
    "profile MODEL --fill random",
    "profile MODEL --fill random --by type",
    columns="name, type, microseconds, share, bytes, calls, device",
)
def profile(
    context: Context,
    names: Annotated[
        tuple[str, ...], Param(metavar="NAME", help="What to run. Default: the outputs that io shows.", complete="name")
    ],
    feeding: Feeding,
    as_stored: Annotated[
        bool, Param("--as-stored", help="Turn TensorFlow's graph optimiser off, so that fewer ops are fused or folded.")
    ],
    by: Annotated[str, Param("--by", choices=("op", "type", "scope"), help="What a row is.")] = "op",
    depth: Annotated[
        int, Param("-d", "--depth", metavar="N", help="Levels of scopes, past those that all the work shares.")
    ] = 1,
    runs: Annotated[int, Param("--runs", metavar="N", help="How many runs to measure.")] = 10,
    warmup: Annotated[int, Param("--warmup", metavar="N", help="How many runs come first, unmeasured.")] = 2,
    top: Annotated[int | None, Param("-k", "--top", metavar="N", help="Only the slowest rows.")] = None,
    chrome_trace: Annotated[
        str | None,
        Param(
            "--chrome-trace",
            metavar="FILE.json",
            help="Write the last run for chrome://tracing or Perfetto.",
            complete="file",
        ),
    ] = None,
) -> Report:
    """Time and output bytes per op, type or scope, over warmed-up runs.

    TensorFlow's optimiser is on, as in serving, so ops that it fuses are one row, with a type such as FusedConv2D.
    """
    feeds, how = context.request(feeding)
    from tfinspect.render.measures import cost_listing

    destination = chrome_trace and context.writable(chrome_trace)
    tensors = [context.tensor(name) for name in names] or None
    measured = context.model.profile(tensors, feeds, runs=runs, warmup=warmup, optimize=not as_stored, **how)
    if destination:
        with files.write_whole(destination) as file:
            file.write(json.dumps({"traceEvents": measured.events}).encode())
        notes.note(f"Wrote {count(len(measured.events), 'event')} to {brief(destination, 200)}.")
    return cost_listing(measured, measured.by(by, depth), top)


@command("devices", columns="name, type, memory (in bytes), full_name", models="none")
def devices(context: Context, target: Target = None) -> Report:
    """The devices that TensorFlow offers."""
    found = workspace.devices(target, verbose=context.loading.verbose)
    records = [{"name": short_name(d.name), "type": d.type, "memory": d.memory, "full_name": d.name} for d in found]
    columns: list[Column[dict[str, Any]]] = [
        Column("name", lambda row: row["name"]),
        Column("type", lambda row: row["type"]),
        Column(
            "memory",
            lambda row: row["memory"],
            kind="number",
            shown=lambda row: size(row["memory"]) * (row["type"] != "CPU"),
        ),
        Column("full name", lambda row: row["full_name"], "dim"),
    ]
    return Listing(records, columns, dict)
