"""The commands that only the REPL has. They change what later commands work on."""

import keyword
from typing import Annotated, Any

from tfinspect import notes
from tfinspect.commands.context import Context, pixel_range
from tfinspect.commands.declare import Param, command
from tfinspect.commands.options import Decimal, Loading, PixelRange, Seed, Shapes
from tfinspect.errors import UsageError
from tfinspect.feeds.slot import Reading, Text
from tfinspect.graph.pins import short_name
from tfinspect.layers.scopes import find_scope
from tfinspect.render.report import Column, Listing, Report
from tfinspect.render.screen import DTYPE, SHAPE
from tfinspect.run import inputs
from tfinspect.run.placement import choose_device
from tfinspect.tensors.shapes import shape_text
from tfinspect.text import brief, count, printable, some


@command("feed image=@digit.png", "feed image=random --shape image=4,8,8,1", formats=())
def feed(
    context: Context,
    assignments: Annotated[
        tuple[str, ...], Param(metavar="NAME=VALUE", help="A literal, zeros, ones, random or @FILE.", complete="feed")
    ],
    shapes: Shapes,
    seed: Seed = 0,
    pixels: PixelRange = None,
    decimal: Decimal = None,
) -> None:
    """Give an output a value for all later runs."""
    given = context.assignments(assignments or [""], "feed", "x=[1,2]")
    asked, reading = context.shapes(shapes), Reading(seed, pixel_range(pixels), decimal)
    ready = {o: (text, inputs.ready(context.names, o, Text(text), asked.get(o), reading)) for o, text in given.items()}
    context.feeds |= ready
    for output, (_, fed) in ready.items():
        notes.note(
            f"Feeding {printable(inputs.label(context.names, output))} with {fed.dtype} {shape_text(fed.array.shape)}."
        )


@command("unfeed image", "unfeed", formats=())
def unfeed(
    context: Context, names: Annotated[tuple[str, ...], Param(metavar="NAME", help="Default: all.", complete="fed")]
) -> None:
    """Forget feeds."""
    outputs = [context.names.output(name, context.scope, feed=True) for name in names] or list(context.feeds)
    if absent := [output.name for output in outputs if output not in context.feeds]:
        raise UsageError(f"{some(absent)} is not fed. The feeds command lists what is.")
    context.feeds = {output: value for output, value in context.feeds.items() if output not in outputs}
    notes.note(f"Forgot {count(len(outputs), 'feed')}.")


@command("feeds", columns="name, dtype, shape, value (as typed)")
def feeds(context: Context) -> Report:
    """The feeds that are set."""
    records = [
        {"name": output.name, "dtype": fed.dtype, "shape": fed.array.shape, "value": text}
        for output, (text, fed) in context.feeds.items()
    ]
    if not records:
        notes.note("Nothing is fed. Try: feed NAME=random")
    columns: list[Column[dict[str, Any]]] = [
        Column("name", lambda row: row["name"], kind="name"),
        Column("dtype", lambda row: row["dtype"], DTYPE),
        Column("shape", lambda row: shape_text(row["shape"]), SHAPE),
        Column("value", lambda row: row["value"], shown=lambda row: brief(row["value"], 40)),
    ]
    return Listing(records, columns, dict)


@command("let energy = `conv1/Relu`.square().sum()", formats=())
def let(
    context: Context,
    definition: Annotated[str, Param(metavar="NAME = EXPR", help="A name and its expression.", complete="name")],
) -> None:
    """Name an expression, for use in later ones."""
    name, equals, text = (part.strip() for part in definition.partition("="))
    if not equals or not text or not name.isidentifier() or keyword.iskeyword(name):
        raise UsageError("let takes a plain name and an expression: let h = `dense/Relu`.square()")
    tensor = context.variables[name] = context.tensor(text)
    hides = f" It hides the op of that name, which is still {name}:0." if context.names.stored.graph.find(name) else ""
    notes.note(f"{name} is {tensor.dtype} {shape_text(tensor.shape)}.{hides}")


@command("device cpu", formats=())
def device(
    context: Context,
    name: Annotated[str | None, Param(metavar="DEVICE", help="auto, cpu, gpu or gpu:N.", complete="device")] = None,
) -> None:
    """Choose the device for later runs, or show it."""
    chosen = choose_device(context.model.engine, name or context.device, None)
    context.device = name or context.device
    notes.note(f"Device {context.device}: runs go to {short_name(chosen)}.")


@command("signature serving_default", formats=())
def signature(
    context: Context,
    key: Annotated[str | None, Param(metavar="KEY", help="The signature to use.", complete="signature")] = None,
) -> None:
    """Choose the signature, or list them."""
    model = context.model
    if key is not None:
        model.signature = context.loading.signature = key
    listed = some((each + " (in use)" * (each == model.signature) for each in model.signatures), 30)
    notes.note(f"Signatures: {listed}." if listed else "The model has no signatures.")


@command("cd conv1", "cd ..", formats=())
def cd(
    context: Context,
    scope: Annotated[str, Param(metavar="SCOPE", help="A scope, a call, a function, .. or /.", complete="scope")] = "/",
) -> None:
    """Go into a scope or a function's body.

    Listings then cover it, and names are sought in it first.
    """
    context.scope = find_scope(scope, context.scope, context.names)
    notes.note(f"In {printable(context.scope)}/")


@command("open other.pb", formats=())
def open_(
    context: Context,
    path: Annotated[str, Param(metavar="MODEL", help="The model to open.", complete="file")],
    loading: Loading,
) -> None:
    """Open another model in place of this one.

    Feeds, names and the scope start afresh.
    """
    model = context.load(path, loading)
    context.close()
    context.paths, context.loading, context.loaded = [path], loading, model
    context.scope, context.feeds, context.variables = "", {}, {}
    notes.note(f"Opened {printable(path)}.")
