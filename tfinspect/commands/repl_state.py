"""The commands that only the REPL has. They change what later commands work on."""

from collections.abc import Mapping
from typing import Annotated

from tfinspect.api.model import load
from tfinspect.backends.options import FeedOptions
from tfinspect.base import notes
from tfinspect.base.arguments import Option
from tfinspect.base.errors import UsageError
from tfinspect.base.text import count, some
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Loading, as_typed, name_argument
from tfinspect.render.report import Report
from tfinspect.render.reports.tables import feed_listing
from tfinspect.render.reports.trees import Place
from tfinspect.tensors.shapes import shape_text


@command("feed image=@digit.png", "feed image=random --shape image=4,8,8,1", formats=())
def feed(
    context: Context,
    feeds: Annotated[
        Mapping[str, str],
        Option(
            metavar="NAME=VALUE", help="A literal, zeros, ones, random, random:LOW..HIGH or @FILE.", complete="feed"
        ),
    ],
    how: FeedOptions,
) -> None:
    """Give an output a value for all later runs."""
    if not feeds:
        raise UsageError("feed takes a name and a value, as in x=[1,2].")
    for each in context.model.feed(as_typed(feeds), **how):
        notes.note(f"Feeding {each.name} with {each.dtype} {shape_text(each.array.shape)}.")


@command("unfeed image", "unfeed", formats=())
def unfeed(
    context: Context, names: Annotated[tuple[str, ...], Option(metavar="NAME", help="Default: all.", complete="fed")]
) -> None:
    """Forget feeds."""
    notes.note(f"Forgot {count(len(context.model.unfeed(names or None)), 'feed')}.")


@command("feeds", columns="name, dtype, shape, value (as typed)")
def feeds(context: Context) -> Report:
    """The feeds that are set."""
    if not (found := context.model.feeds()):
        notes.note("Nothing is fed. Try: feed NAME=random")
    return feed_listing(found)


@command("let energy = `conv1/Relu`.square().sum()", formats=())
def let(
    context: Context, definition: Annotated[str, name_argument("NAME = EXPR", "A name and its expression.")]
) -> None:
    """Name an expression, for use in later ones."""
    name, _, text = (part.strip() for part in definition.partition("="))
    if not text:
        raise UsageError("let takes a plain name and an expression: let h = `dense/Relu`.square()")
    tensor = context.model.let(name, text)
    hides = f" It hides the op of that name, which is still {name}:0." if context.model.find(name) else ""
    notes.note(f"{name} is {tensor.dtype} {shape_text(tensor.shape)}.{hides}")


@command("device cpu", formats=())
def device(
    context: Context,
    name: Annotated[str | None, Option(metavar="DEVICE", help="auto, cpu, gpu or gpu:N.", complete="device")] = None,
) -> None:
    """Choose the device for later runs, or show it."""
    chosen = context.model.use_device(name or context.model.device)
    notes.note(f"Device {context.model.device}: runs go to {chosen.short_name}.")


@command("real", "real off", formats=())
def real(context: Context, state: Annotated[str, Option(choices=("on", "off"), help="Default: on.")] = "on") -> None:
    """Take quantized feeds and results as real numbers in later runs, as a feed with --real does too."""
    context.model.real = state == "on"
    notes.note(f"Quantized values are {'real numbers' if state == 'on' else 'as stored'}.")


@command("reset", formats=())
def reset(context: Context) -> None:
    """Return the model to its saved state."""
    context.model.reset()
    notes.note("The model is in its saved state.")


@command("signature serving_default", formats=())
def signature(
    context: Context,
    key: Annotated[str | None, Option(metavar="KEY", help="The signature to use.", complete="signature")] = None,
) -> None:
    """Choose the signature, or list them."""
    model = context.model
    if key is not None:
        model.signature = key
    listed = some((each + " (in use)" * (each == model.signature) for each in model.signatures), 30)
    notes.note(f"Signatures: {listed}." if listed else "The model has no signatures.")


@command("cd conv1", "cd ..", "cd -", formats=())
def cd(
    context: Context,
    scope: Annotated[
        str,
        Option(
            metavar="SCOPE", help="A scope, a call, a function, .., /, or - for the scope before.", complete="scope"
        ),
    ] = "/",
) -> None:
    """Go into a scope or a function's body.

    Listings then cover it, and names are sought in it first.
    """
    model, left = context.model, context.model.scope
    if scope == "-":
        if context.last_scope is None:
            raise UsageError("No cd has left a scope yet, so there is none to go back to. Name one; tree lists them.")
        scope = f"/{context.last_scope}"
    notes.note(f"In {model.cd(scope)}/")
    context.last_scope = left


@command("pwd", columns="the scope")
def pwd(context: Context) -> Report:
    """The current scope, in the form that cd takes."""
    return Place(f"/{context.model.scope}")


@command("open other.pb", formats=())
def open_(
    context: Context,
    path: Annotated[str, Option(metavar="MODEL", help="The model to open.", complete="file")],
    loading: Loading,
) -> None:
    """Open another model in place of this one.

    Feeds, names and the scope start afresh.
    """
    model = load(path, **loading)
    if context.model.device != model.device:
        model.use_device(context.model.device)
    context.close()
    context.paths, context.loading, context.loaded = [path], loading, model
    context.last_scope = None
    notes.note(f"Opened {path}.")
