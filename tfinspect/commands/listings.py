"""Commands that list ops, shapes, scopes and weights."""

from collections.abc import Mapping
from typing import Annotated

from tfinspect.backends.options import RunOptions, Selection
from tfinspect.base import notes
from tfinspect.base.arguments import Option
from tfinspect.base.errors import KerasError
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Name, Patterns, Regex, depth_option, file_option, option_of
from tfinspect.model import Operation
from tfinspect.render.report import Report
from tfinspect.render.reports.ops import OpDetail, op_listing

Long = Annotated[bool, Option("-l", "--long", help="Add shapes, consumers and list lengths.")]


@command(
    "ls MODEL",
    "ls MODEL conv -l",
    "ls MODEL -t MatMul --all",
    columns="name, type, num_outputs, dtypes; with -l also shapes, consumers, input_lists, output_lists",
)
def ls(context: Context, patterns: Patterns, long: Long, regex: Regex, which: Selection) -> Report:
    """Which ops? Their names, types, numbers of outputs and dtypes."""
    return op_listing(context.model.ls(patterns, regex=regex, long=long, **which), long)


@command(
    "show MODEL dense/MatMul",
    "show MODEL conv1",
    columns="a field, then its values; one row for each input, output, list, consumer, control edge and attribute, "
    "or for a layer each weight and op type",
)
def show(context: Context, name: Name) -> Report:
    """Everything on one op or layer: inputs, outputs, edges, attributes and weights."""
    found = context.model.show(name)
    if isinstance(found, Operation):
        return OpDetail(found)
    from tfinspect.render.reports.layers import LayerDetail

    return LayerDetail(found)


@command("shapes MODEL", "shapes MODEL --shape image=32,8,8,1", columns="name, dtype, shape")
def shapes(
    context: Context,
    patterns: Patterns,
    given: Annotated[Mapping[str, str], option_of(RunOptions, "shapes")],
    regex: Regex,
    which: Selection,
) -> Report:
    """The dtype and inferred shape of each output.

    --shape infers again from that input.
    """
    from tfinspect.render.reports.tables import shape_listing

    return shape_listing(context.model.shapes(patterns, given, regex=regex, **which))


@command("tree MODEL", "tree MODEL conv1 --depth 3", columns="scope, depth, ops, parameters")
def tree(
    context: Context,
    which: Selection,
    scope: Annotated[str | None, Option(metavar="SCOPE", help="Where to start.", complete="scope")] = None,
    depth: Annotated[int | None, depth_option("How many levels. Default: down to the layers.")] = None,
) -> Report:
    """The name scopes, with their op and parameter counts."""
    from tfinspect.render.reports.trees import scope_listing

    return scope_listing(context.model.tree(scope, depth, **which))


@command(
    "weights MODEL",
    "weights MODEL kernel --stats",
    columns="name, dtype, shape, bytes, kind; with --stats also min, max, mean, std, zeros, nan, inf",
)
def weights(
    context: Context,
    patterns: Patterns,
    regex: Regex,
    everything: Annotated[
        bool, Option("-a", "--all", help="Also axes, shapes and names, and what the signature does not need.")
    ],
    stats: Annotated[bool, Option("--stats", help="Read the values, one weight at a time, for their statistics.")],
    save: Annotated[str | None, file_option("--save", "FILE.npz", "Write the values.")] = None,
) -> Report:
    """Variables and constants: dtype, shape and bytes.

    A checkpoint without a graph works too, and so does a Keras file that cannot be run.
    """
    from tfinspect.render.reports.statistics import weight_listing

    try:
        model = context.open(weights_only=True)
    except KerasError as error:
        model = context.open(raw_weights=True)
        notes.note(f"These are the arrays as the file stores them, since {str(error).partition('. ')[0]}.")
    found = model.weights(patterns, everything=everything, regex=regex, structural=everything or bool(patterns))
    measured = model.read_weights(found, stats=stats, save=save) if stats or save else {}
    return weight_listing(found, measured if stats else None)
