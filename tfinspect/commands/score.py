"""The `score` command."""

from typing import Annotated

from tfinspect.backends.options import DataOptions, RunOptions
from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import ClassNames, Feeds, Truth, as_sources, as_typed, name_argument, share_of
from tfinspect.render.report import Report


@command(
    "score MODEL --data digits.npz:images --truth digits.npz:labels",
    columns="kind (a figure's name, class, confusion or worst), then its fields in the order of the JSON",
)
def score(
    context: Context,
    sampled: DataOptions,
    feeds: Feeds,
    how: RunOptions,
    output: Annotated[str | None, name_argument("OUTPUT", "What to score. Default: the model's one output.")] = None,
    truth: Truth = None,
    labels: ClassNames = None,
    min_accuracy: Annotated[str | None, Option("--min-accuracy", metavar="95%", help="Exit 1 below this.")] = None,
) -> Report:
    """How good is the model on a data set? Its accuracy, its confusions and its worst samples."""
    from tfinspect.render.reports.scores import ScoreReport

    least, model = share_of(min_accuracy, "--min-accuracy"), context.model
    found = context.so_far(
        lambda: model.score(output, as_typed(feeds), truth=truth, labels=labels, **as_sources(sampled), **how)
    )
    if least is not None and found.accuracy is None:
        raise UsageError("The truth has real values, so there is no accuracy. Leave out --min-accuracy, and read mae.")
    return ScoreReport(found, least)
