"""`check` and `diff`: the commands whose exit status gates a CI pipeline."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

from tfinspect.api.model import load
from tfinspect.backends.findings import LEVELS, Finding
from tfinspect.backends.options import DataOptions, RunOptions
from tfinspect.base import notes
from tfinspect.base.arguments import Option
from tfinspect.base.errors import Error, UnsafeLayerError, UsageError
from tfinspect.check.changed_files import models_of
from tfinspect.commands.context import Context
from tfinspect.commands.declare import FORMATS, command
from tfinspect.commands.mending import mending_command
from tfinspect.commands.options import (
    ClassNames,
    Feeds,
    MaxDrop,
    MinAgreement,
    MinSnr,
    Tolerances,
    Truth,
    as_sources,
    as_typed,
    file_option,
    option_of,
    share_of,
)
from tfinspect.render.report import Report
from tfinspect.render.reports.findings import Findings


@command(
    "check MODEL",
    "check MODEL --runtime litert",
    "check MODEL --strict --max-params 1000000 --format github",
    columns="model, tags, rule, level, op, message",
    formats=(*FORMATS, "github", "junit"),
    models="many",
)
def check(
    context: Context,
    strict: Annotated[bool, Option("--strict", help="Warnings fail too.")],
    ignore: Annotated[
        tuple[str, ...], Option("--ignore", metavar="RULE", choices=tuple(LEVELS), help="Silence a rule.")
    ],
    allow: Annotated[tuple[str, ...], option_of(RunOptions, "allow")],
    changed: Annotated[
        bool, Option("--changed", help="Take changed files, as from pre-commit, and check the models they are part of.")
    ],
    deny: Annotated[
        tuple[str, ...], Option("--deny-op", metavar="TYPE", help="Fail on this op type.", complete="type")
    ],
    runtimes: Annotated[
        tuple[str, ...],
        Option(
            "--runtime",
            metavar="NAME",
            help="Will it run there? litert, litert-gpu, micro, onnx, opencv, tensorflow=PYTHON or litert=PYTHON.",
        ),
    ],
    feeds: Feeds,
    shapes: Annotated[Mapping[str, str], option_of(RunOptions, "shapes")],
    ram: Annotated[str | None, Option("--ram", metavar="SIZE", help="TFLite Micro's arena, such as 256K.")] = None,
    io: Annotated[
        str | None, file_option("--io", "FILE", "Fail on changes that break callers of a saved io --json.")
    ] = None,
    only_ops: Annotated[
        str | None, file_option("--only-ops", "FILE", "Fail on op types that this file does not list.")
    ] = None,
    max_params: Annotated[
        int | None, Option("--max-params", metavar="N", help="Fail on more parameters than this.")
    ] = None,
) -> Report:
    """Is it sound, safe and as promised? Exit 1 on an error.

    It covers every function and, without --tags, every MetaGraph. Only --runtime runs any of the model's ops.
    """
    permitted = None if only_ops is None else Path(only_ops)
    found: list[Finding] = []
    status = 0
    paths = models_of(context.paths) if changed and not context.in_repl else context.paths
    for path in paths:
        try:
            context.loaded = context.model if context.in_repl else load(path, **context.loading, any_tags=True)
            found += context.model.check(
                ignore=ignore,
                allow=allow,
                io=io,
                deny_ops=deny,
                only_ops=permitted,
                max_params=max_params,
                runtimes=runtimes,
                ram=ram,
                feeds=as_typed(feeds),
                shapes=shapes,
            )
        except Error as error:
            if isinstance(error, UnsafeLayerError) and "unsafe-layer" not in ignore:
                found += [Finding("unsafe-layer", layer, message, path) for layer, message in error.layers]
                notes.note(f"{path} was not opened, so the other rules were not applied to it.")
                continue
            if len(paths) == 1 and context.format not in ("github", "junit"):
                raise
            cause = " ".join(line.strip() for line in error.args)
            notes.note(f"error: {cause}")
            found.append(Finding("unreadable", None, cause, path))
            status = max(status, error.status)
        finally:
            if not context.in_repl:
                context.close()
    report = Findings(found, paths, strict)
    report.status = max(report.status, status)
    return report


@command(
    "diff MODEL other.pb",
    "diff MODEL other.pb --values --fill random",
    "diff MODEL other.pb --values --fill random --outputs-only --format github",
    columns="kind, change, name, detail",
    formats=(*FORMATS, "github", "junit"),
)
def diff(
    context: Context,
    other: Annotated[str, Option(metavar="OTHER", help="The model to compare with.", complete="file")],
    values: Annotated[bool, Option("--values", help="Run both on the same input, and list the outputs that differ.")],
    outputs_only: Annotated[
        bool, Option("--outputs-only", help="Compare only the interface and, with --values, the results.")
    ],
    unfolded: Annotated[bool, Option("-a", "--all", help="On a terminal, fold nothing.")],
    tolerances: Tolerances,
    feeds: Feeds,
    how: RunOptions,
    sampled: DataOptions,
    causes: Annotated[bool, Option("--causes", help="Find by experiment which layers' rounding does the harm.")],
    pair: Annotated[
        Mapping[str, str],
        Option("--pair", metavar="OURS=THEIRS", help="With --values: two inputs or two outputs that belong together."),
    ],
    other_layout: Annotated[
        str | None, Option("--other-layout", choices=("nchw", "nhwc"), help="Where OTHER has an image's channels.")
    ] = None,
    by: Annotated[str, Option("--by", choices=("op", "layer"), help="What a row is.")] = "op",
    min_snr: MinSnr = None,
    truth: Truth = None,
    labels: ClassNames = None,
    max_accuracy_drop: MaxDrop = None,
    min_agreement: MinAgreement = None,
    other_tags: Annotated[str | None, Option("--other-tags", metavar="A,B", help="As --tags, for OTHER.")] = None,
    other_signature: Annotated[
        str | None, Option("--other-signature", metavar="KEY", help="As --signature, for OTHER.")
    ] = None,
    other_checkpoint: Annotated[
        str | None, file_option("--other-checkpoint", "PREFIX", "As --checkpoint, for OTHER.")
    ] = None,
    save: Annotated[
        str | None, file_option("--save", "FILE.npz", "With --values: write both sides of each output that differs.")
    ] = None,
) -> Report:
    """What changed from MODEL to OTHER? Exit 1 if anything did.

    It compares signatures, ops, weights and, with --values, results.
    Ops pair by name or by structure, and rows use MODEL's names.
    Values are listed in dependency order, so the first row is the first difference.
    With --values, either may be a conversion to TFLite or ONNX. The outputs then decide the exit status.
    """
    from tfinspect.render.reports.changes import Changes

    if not values and (feeds or "fill" in how or save):
        raise UsageError("Feeds and --save are for a comparison of values. Add --values, or leave them out.")
    model = context.open(weights_only=True)
    with model.load_second(other, other_tags, other_signature, other_checkpoint) as second:
        compare = partial(
            model.diff,
            second,
            as_typed(feeds),
            values=values,
            save=save,
            outputs_only=outputs_only,
            by=by,
            min_snr=min_snr,
            arrays=False,
            pair=pair,
            other_layout=other_layout,
            causes=causes,
            truth=truth,
            labels=labels,
            max_accuracy_drop=share_of(max_accuracy_drop, "--max-accuracy-drop"),
            min_agreement=share_of(min_agreement, "--min-agreement"),
            **tolerances,
            **as_sources(sampled),
            **how,
        )
        changes = context.so_far(compare)
        remedy = mending_command(
            context,
            changes,
            second,
            {**sampled, **how, "feeds": feeds, "truth": truth, "labels": labels, "bar": min_snr},
        )
    return Changes(
        changes,
        (model.file, other),
        by_layer=by == "layer",
        outputs_only=outputs_only,
        unfolded=unfolded,
        remedy=remedy,
    )
