"""Commands that a pipeline gates on."""

import json
import re
from typing import Annotated

from tfinspect import files, notes
from tfinspect.check.findings import LEVELS, Finding
from tfinspect.commands.context import Context
from tfinspect.commands.declare import FORMATS, Param, command
from tfinspect.commands.options import Allow, Feeding, Loading, Tolerances
from tfinspect.errors import Error, UsageError
from tfinspect.render.findings import Findings
from tfinspect.render.report import Column, Listing, Report
from tfinspect.text import count


@command(
    "check MODEL",
    "check MODEL --strict --max-params 1000000 --format github",
    columns="model, tags, rule, level, op, message",
    formats=(*FORMATS, "github", "junit"),
    models="many",
)
def check(
    context: Context,
    strict: Annotated[bool, Param("--strict", help="Warnings fail too.")],
    ignore: Annotated[
        tuple[str, ...], Param("--ignore", metavar="RULE", choices=tuple(LEVELS), help="Silence a rule.")
    ],
    allow: Allow,
    deny: Annotated[tuple[str, ...], Param("--deny-op", metavar="TYPE", help="Fail on this op type.", complete="type")],
    io: Annotated[
        str | None,
        Param("--io", metavar="FILE", help="Fail on changes that break callers of a saved io --json.", complete="file"),
    ] = None,
    only_ops: Annotated[
        str | None,
        Param("--only-ops", metavar="FILE", help="Fail on op types that this file does not list.", complete="file"),
    ] = None,
    max_params: Annotated[
        int | None, Param("--max-params", metavar="N", help="Fail on more parameters than this.")
    ] = None,
) -> Report:
    """Is it sound, safe and as promised? Exit 1 on an error.

    It covers every function and, without --tags, every MetaGraph, and runs none of the model's ops.
    """
    permitted = None if only_ops is None else _op_types(only_ops)
    found: list[Finding] = []
    status = 0
    for path in context.paths:
        try:
            context.loaded = context.model if context.in_repl else context.load(path, any_tags=True)
            found += context.model.check(
                ignore=ignore, allow=allow, io=io, deny_ops=deny, only_ops=permitted, max_params=max_params
            )
        except Error as error:
            if len(context.paths) == 1 and context.format not in ("github", "junit"):
                raise
            notes.note(f"error: {error}")
            found.append(Finding("unreadable", None, str(error), path))
            status = max(status, error.status)
        finally:
            if not context.in_repl:
                context.close()
    report = Findings(found, context.paths, strict)
    report.status = max(report.status, status)
    return report


def _op_types(path: str) -> set[str]:
    """Type names, apart by lines, commas or spaces, or as the `types` command prints them."""
    text = files.read_text(path)
    try:
        return {entry["type"] if isinstance(entry, dict) else str(entry) for entry in json.loads(text)}
    except (ValueError, KeyError, TypeError, RecursionError):
        words = set(re.findall(r"[A-Za-z_][\w>]*", re.sub(r"#.*", "", text)))
    if not words:
        raise UsageError(f"{path} lists no op types. Make a list with: tfinspect types MODEL -1 > FILE")
    return words


@command("diff MODEL other.pb", "diff MODEL other.pb --values --fill random", columns="kind, change, name, detail")
def diff(
    context: Context,
    other: Annotated[str, Param(metavar="OTHER", help="The model to compare with.", complete="file")],
    values: Annotated[bool, Param("--values", help="Run both on the same input, and list the outputs that differ.")],
    tolerances: Tolerances,
    feeding: Feeding,
    other_tags: Annotated[str | None, Param("--other-tags", metavar="A,B", help="As --tags, for OTHER.")] = None,
    other_signature: Annotated[
        str | None, Param("--other-signature", metavar="KEY", help="As --signature, for OTHER.")
    ] = None,
    other_checkpoint: Annotated[
        str | None, Param("--other-checkpoint", metavar="PREFIX", help="As --checkpoint, for OTHER.", complete="file")
    ] = None,
    save: Annotated[
        str | None,
        Param(
            "--save",
            metavar="FILE.npz",
            help="With --values: write both sides of each output that differs.",
            complete="file",
        ),
    ] = None,
) -> Report:
    """What changed from MODEL to OTHER? Exit 1 if anything did.

    It compares signatures, ops, weights and, with --values, results.
    Values are listed in dependency order, so the first is where the two models part.
    """
    from tfinspect.compare import saved
    from tfinspect.compare.changes import Change

    if not values and (feeding.feeds or feeding.fill or save):
        raise UsageError("Feeds and --save are for a comparison of values. Add --values, or leave them out.")
    feeds, how = context.request(feeding) if values else ({}, {})
    loading = Loading(
        other_tags, other_signature, other_checkpoint, context.loading.op_library, context.loading.verbose
    )
    model = context.model
    with context.load(other, loading) as second:
        if save:
            saved.check_suffix(context.writable(save), 2)
            files.refuse_overwrite(save, second.opened.stored.parts)
        changes = model.diff(second, feeds, values=values, rtol=tolerances.rtol, atol=tolerances.atol, **how)
    if save and (kept := [change for change in changes if change.arrays]):
        sides = (
            (side, change.name, array)
            for change in kept
            for side, array in zip(("model", "other"), change.arrays, strict=True)
        )
        saved.save(save, ((f"{side}/{name}", array) for side, name, array in sides))
    columns: list[Column[Change]] = [
        Column("kind", lambda change: change.kind, "dim"),
        Column("change", lambda change: change.change, "alarm"),
        Column("name", lambda change: change.name, kind="name"),
        Column("detail", lambda change: change.detail, kind="prose"),
    ]
    report = Listing(
        changes,
        columns,
        lambda change: {column.title: column.cell(change) for column in columns},
        footer=count(len(changes), "difference") if changes else "No differences.",
        name=lambda change: change.name,
    )
    report.status = int(bool(changes))
    return report
