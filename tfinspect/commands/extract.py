"""`extract`, which writes a part of a model as a new one."""

from collections.abc import Mapping
from typing import Annotated

from tfinspect.backends.options import RunOptions
from tfinspect.base.arguments import Option
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Feeds, as_typed, name_argument
from tfinspect.render.report import Report
from tfinspect.render.reports.model_facts import ExtractedReport


@command(
    "extract MODEL -o frozen.pb",
    "extract MODEL features=pool2 --shape image=1,16,16,1 -o backbone",
    columns="those of `io`",
)
def extract(
    context: Context,
    names: Annotated[tuple[str, ...], name_argument("[NEW=]NAME", "An output to keep. Default: those that io shows.")],
    path: Annotated[
        str,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A .pb or .pbtxt file for a frozen graph, or a new folder for a SavedModel.",
            complete="file",
        ),
    ],
    inputs: Annotated[
        tuple[str, ...],
        Option("--input", metavar="[NEW=]NAME", help="Cut here, and make it an input.", complete="name"),
    ],
    const: Annotated[
        Mapping[str, str],
        Option(
            "--const",
            metavar="NAME=VALUE",
            help="Build a value in, and drop the branches that it rules out.",
            complete="feed",
        ),
    ],
    no_fold: Annotated[bool, Option("--no-fold", help="Keep the ops that compute constants.")],
    no_verify: Annotated[bool, Option("--no-verify", help="Do not run the result beside the model.")],
    feeds: Feeds,
    how: RunOptions,
) -> Report:
    """Write the part that computes some outputs, as a frozen graph or a SavedModel. `freeze` is the same.

    Before OUT appears, it is run beside the model, on the feeds or on random input. --shape fixes an input's shape.
    """
    built_in, fed = as_typed(const), as_typed(feeds)
    made = context.model.extract(
        path, names or None, inputs=inputs, const=built_in, feeds=fed, fold=not no_fold, verify=not no_verify, **how
    )
    return ExtractedReport(made)
