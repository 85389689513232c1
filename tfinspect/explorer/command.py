"""The `explore` command. Textual is imported only when it runs."""

import gc
import os
import sys
from typing import Annotated

from tfinspect.backends.options import RunOptions
from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.commands.context import Context
from tfinspect.commands.declare import command
from tfinspect.commands.options import Feeds, name_argument
from tfinspect.commands.views import Full, Labels, PictureAxes, Top, View
from tfinspect.feeds.labels import read_labels
from tfinspect.render.axes import parse_axes


@command("explore MODEL", "explore MODEL conv1 -f image=@digit.png", formats=(), prompts=True)
def explore(
    context: Context,
    feeds: Feeds,
    how: RunOptions,
    full: Full,
    name: Annotated[str | None, name_argument("NAME", "The layer or op to start at.")] = None,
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
        from tfinspect.explorer.app import Explorer
        from tfinspect.explorer.outline import Outline
        from tfinspect.explorer.runs import Runs
        from tfinspect.explorer.viewpoint import Viewpoint

        model = context.open(weights_only=True)
        outline, runs = Outline(model), Runs(model, how, context.in_repl)
        runs.feed(feeds)
        names = read_labels(labels) if labels else []
        viewpoint = Viewpoint(view, parse_axes(axes) if axes else (), full, names, labels, top)
        app = Explorer(outline, runs, viewpoint, context.loading, outline.named(name) if name else None)
    if not context.in_repl:
        gc.freeze()  # the model's objects last to the end, and searching them for garbage would stall keys
        gc.enable()
    app.run_to_the_end()
