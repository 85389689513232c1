"""Commands that follow edges."""

from typing import Annotated

from tfinspect import notes
from tfinspect.commands.context import Context
from tfinspect.commands.declare import FORMATS, Param, command
from tfinspect.commands.options import Covering, Name
from tfinspect.errors import UsageError
from tfinspect.graph import walks
from tfinspect.model import Operation
from tfinspect.names.lookup import UnknownNameError
from tfinspect.render.report import Column, Listing, Report
from tfinspect.render.screen import TYPE
from tfinspect.render.trees import path_listing, visit_listing
from tfinspect.text import printable

Depth = Annotated[int | None, Param("-d", "--depth", metavar="N", help="Go N steps, across call boundaries too.")]
_COLUMNS = "op, index, type, depth, output"


@command("consumers MODEL dense/MatMul", "consumers MODEL image --depth 3", columns=_COLUMNS)
def consumers(context: Context, name: Name, depth: Depth = None) -> Report:
    """Who reads it, and at which input index.

    An op's name covers all its outputs, and NAME:1 just that one.
    """
    return _neighbours(context, name, walks.readers, depth)


@command("producers MODEL dense/MatMul --depth 2", columns=_COLUMNS)
def producers(context: Context, name: Name, depth: Depth = None) -> Report:
    """What it reads, and at which input index."""
    return _neighbours(context, name, walks.sources, depth)


def _neighbours(context: Context, name: str, step: walks.Neighbours, depth: int | None) -> Report:
    start = context.start(name)
    visits = walks.tree(start, step, 1 if depth is None else depth, cross=depth is not None)
    if not visits:
        beyond = " --depth 1 looks beyond its function." if any(step(start, True)) and depth is None else ""
        notes.note(f"{printable(start.name)} has no {'consumers' if step is walks.readers else 'inputs'}.{beyond}")
    return visit_listing(visits, upstream=step is walks.sources)


class _Controls(Listing[tuple[Operation, str]]):
    def document(self) -> object:
        return {f"control_{side}s": [op.name for op, s in self.items if s == side] for side in ("input", "output")}


@command("controls MODEL dense/MatMul", columns="op, side (input or output), type")
def controls(context: Context, name: Name) -> Report:
    """Its control inputs and control outputs."""
    op = context.op(name)
    edges = [(other, "input") for other in op.control_inputs] + [(other, "output") for other in op.control_outputs]
    if not edges:
        notes.note(f"{printable(op.name)} has no control edges.")
    columns: list[Column[tuple[Operation, str]]] = [
        Column("op", lambda edge: edge[0].name, kind="name"),
        Column("control", lambda edge: edge[1]),
        Column("type", lambda edge: edge[0].type, TYPE),
    ]
    return _Controls(edges, columns, tuple)


@command("path MODEL image probabilities", columns="op, type, via (the output that it reads), index")
def path(
    context: Context,
    first: Annotated[str, Param(metavar="FROM", help="The op to start at.", complete="name")],
    last: Annotated[str, Param(metavar="TO", help="The op to end at.", complete="name")],
) -> Report:
    """A shortest chain of ops between two, across call boundaries."""
    ends = [context.op(first), context.op(last)]
    links = walks.shortest_path(*ends)
    if not links and (links := walks.shortest_path(*ends[::-1])):
        notes.note(f"The chain runs the other way, from {printable(ends[1].name)}.")
    if not links:
        notes.note(f"Neither {printable(ends[0].name)} nor {printable(ends[1].name)} depends on the other.")
    return path_listing(links)


@command(
    "draw MODEL --format mermaid",
    "draw MODEL dense/MatMul -o dense.svg",
    columns="from, to, shape",
    formats=("dot", "mermaid", *FORMATS),
)
def draw(
    context: Context,
    covering: Covering,
    name: Annotated[
        str | None, Param(metavar="NAME", help="An op to draw with its neighbours, or a scope.", complete="name")
    ] = None,
    depth: Annotated[
        int | None, Param("-d", "--depth", metavar="N", help="Levels of scopes to open, or steps from the op.")
    ] = None,
    output: Annotated[
        str | None,
        Param(
            "-o",
            "--output",
            metavar="FILE",
            help="Write .svg, .png or .pdf through Graphviz, or .dot or .mmd.",
            complete="file",
        ),
    ] = None,
) -> Report | None:
    """The graph by scope, or an op's neighbourhood, as a drawing."""
    from tfinspect.layers import scopes, sketch
    from tfinspect.render.drawing import Drawing

    op, scope = None, context.scope
    try:
        op = None if name is None else context.op(name)
    except UnknownNameError as unknown:
        try:
            scope = scopes.find_scope(name or "", context.scope, context.names)
        except UsageError:
            raise unknown from None
    if op:
        drawing = Drawing(sketch.neighbourhood(op, 2 if depth is None else depth))
    else:
        drawing = Drawing(sketch.by_scope(context.covered(covering, scope=scope), scope, depth))
    if output is None:
        return drawing
    drawing.save(context.writable(output), context.format)
    return None
