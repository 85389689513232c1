"""The `explore` command. Textual is imported only when it runs."""

import gc
import os
import sys
from contextlib import nullcontext
from typing import Annotated

from tfinspect.backends.options import DataOptions, RunOptions
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Feeds, as_sources, file_option, name_argument
from tfinspect.commands.views import Full, Labels, PictureAxes, Top, View
from tfinspect.feeds.labels import read_labels
from tfinspect.render.axes import parse_axes


@command("explore MODEL", "explore MODEL conv1 -f image=@digit.png", formats=(), prompts=True)
def explore(
    context: Context,
    feeds: Feeds,
    how: RunOptions,
    sampled: DataOptions,
    full: Full,
    name: Annotated[str | None, name_argument("NAME", "The layer or op to start at.")] = None,
    against: Annotated[
        str | None, file_option("--against", "OTHER", "Show a second model's values beside these.")
    ] = None,
    view: View = None,
    axes: PictureAxes = None,
    labels: Labels = None,
    top: Top = 5,
) -> None:
    """Walk the model on a full screen, with live values.

    ? lists the keys, and q quits.
    """
    if not all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)) or os.environ.get("TERM") == "dumb":
        raise UsageError(
            "explore needs a terminal for its input, output and errors. In a script or a pipe, use summary, ls or eval."
        )
    with notes.progress("Opening"):
        model = context.open(weights_only=True)
    with model.load_second(against) if against else nullcontext() as other:
        with notes.progress("Opening"):
            from tfinspect.explorer.app import Explorer
            from tfinspect.explorer.outline import Outline
            from tfinspect.explorer.runs import Runs
            from tfinspect.explorer.samples import Samples
            from tfinspect.explorer.viewpoint import Viewpoint

            outline, runs = Outline(model), Runs(model, how, context.in_repl, other)
            runs.feed(feeds)
            if samples := Samples(runs, as_sources(sampled)) if sampled else None:
                if other:
                    samples.put_flipped_first(other)
                samples.step(0)
            names = read_labels(labels) if labels else []
            viewpoint = Viewpoint(view, parse_axes(axes) if axes else (), full, names, labels, top)
            app = Explorer(outline, runs, viewpoint, context.loading, outline.named(name) if name else None, samples)
        if not context.in_repl:
            gc.freeze()  # the model's objects last to the end, and searching them for garbage would stall keys
            gc.enable()
        app.run_to_the_end()
