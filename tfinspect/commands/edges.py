"""Commands that follow edges: `consumers`, `producers`, `controls`, `path` and `draw`."""

from typing import Annotated

from tfinspect.backends.options import Selection
from tfinspect.base.arguments import Option
from tfinspect.commands.context import Context
from tfinspect.commands.declare import FORMATS, command
from tfinspect.commands.options import Name, depth_option, name_argument
from tfinspect.render.report import Report
from tfinspect.render.reports.trees import ControlListing, neighbour_listing, path_listing

Depth = Annotated[int | None, depth_option("Go N steps, across call boundaries too.")]
_COLUMNS = "op, index, type, depth, output"


@command("consumers MODEL dense/MatMul", "consumers MODEL image --depth 3", columns=_COLUMNS)
def consumers(context: Context, name: Name, depth: Depth = None) -> Report:
    """Who reads it, and at which input index.

    An op's name covers all its outputs, and NAME:1 just that one.
    """
    return neighbour_listing(context.model.consumers(name, depth), upstream=False)


@command("producers MODEL dense/MatMul --depth 2", columns=_COLUMNS)
def producers(context: Context, name: Name, depth: Depth = None) -> Report:
    """What it reads, and at which input index."""
    return neighbour_listing(context.model.producers(name, depth), upstream=True)


@command("controls MODEL dense/MatMul", columns="op, side (input or output), type")
def controls(context: Context, name: Name) -> Report:
    """Its control inputs and control outputs."""
    return ControlListing(context.model.controls(name))


@command("path MODEL image probabilities", columns="op, type, via (the output that it reads), index")
def path(
    context: Context,
    first: Annotated[str, name_argument("FROM", "The op to start at.")],
    last: Annotated[str, name_argument("TO", "The op to end at.")],
) -> Report:
    """A shortest chain of ops between two, across call boundaries."""
    return path_listing(context.model.path(first, last))


@command(
    "draw MODEL --format mermaid",
    "draw MODEL dense/MatMul -o dense.svg",
    columns="from, to, shape",
    formats=("dot", "mermaid", *FORMATS),
)
def draw(
    context: Context,
    which: Selection,
    name: Annotated[str | None, name_argument("NAME", "An op to draw with its neighbours, or a scope.")] = None,
    depth: Annotated[int | None, depth_option("Levels of scopes to open, or steps from the op.")] = None,
    output: Annotated[
        str | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write .svg, .png or .pdf through Graphviz, or .dot or .mmd.",
            complete="file",
        ),
    ] = None,
) -> Report | None:
    """The graph by scope, or an op's neighbourhood, as a drawing."""
    from tfinspect.render.reports.drawing import Drawing

    destination = None if output is None else context.model.writable(output)
    drawing = Drawing(context.model.draw(name, depth, **which))
    if destination is None:
        return drawing
    drawing.save(destination, context.format)
    return None
