"""The lines around the panes: the header, the status and the prompt."""

from collections.abc import Callable

from rich.text import Text
from textual.binding import Binding
from textual.widgets import Input, Static

from tfinspect.base.text import brief, count, printable
from tfinspect.explorer.background import Background
from tfinspect.explorer.outline import Outline
from tfinspect.explorer.runs import Runs
from tfinspect.explorer.samples import Samples
from tfinspect.explorer.widgets.pane import at_once, fitted
from tfinspect.render.console import SPINNER


def header(outline: Outline, runs: Runs, samples: Samples | None) -> Text:
    model = outline.model
    size = count(sum(layer.parameters for layer in outline.layers) if outline.layers else model.parameters, "parameter")
    facts = [model.kind, *([count(len(outline.layers), "layer")] if outline.layers else []), size]
    feeds = [f"{feed.name}={feed.source}" for feed in runs.feeds.values()]
    if samples:
        facts, feeds = facts[:1], [f"{samples.title}  < >"]
    facts = [f"against {fitted(runs.other.file, 20)}"] if runs.other else facts
    feeds += [f"the rest {fill}" if feeds else f"{fill} inputs"] if (fill := runs.how.get("fill")) else []
    return Text.assemble(
        (f" {fitted(model.file, 26)}  ", "bold"),
        (" · ".join(facts), "dim"),
        (f"  {brief(' '.join(feeds), 200)}", "green"),
    )


class Status(Static):
    """The last message, or while there is work in the background, what that is."""

    def __init__(self, background: Background) -> None:
        super().__init__(id="status")
        self._background, self._message, self._ticks = background, Text(), 0

    def say(self, text: str, style: str = "") -> None:
        if (message := Text(printable(" ".join(text.split())), style)) != self._message:
            self._message = message
            self.update(message)

    def on_mount(self) -> None:
        self.set_interval(0.1, self._tick)

    def _tick(self) -> None:
        work, was_shown = self._background.busy_with, self._ticks > 1
        self._ticks = self._ticks + 1 if work else 0
        if work and self._ticks > 1:
            spinner = f"{SPINNER[self._ticks % len(SPINNER)]} {work.label}"
            hint = "  Esc cancels" * work.can_cancel
            self.update(Text.assemble((spinner, "cyan"), (hint, "dim")), layout=self._ticks == 2)
        elif was_shown:
            self.update(self._message)


class Prompt(Input):
    """One line of input, which shows only while it is asked for."""

    BINDINGS = at_once(
        *Input.BINDINGS,
        Binding("escape", "close", "cancel"),
        Binding("up", "step(-1)", show=False),
        Binding("down", "step(1)", show=False),
    )

    def __init__(self, id: str, hint: str, closed: Callable[[bool], None]) -> None:
        """`closed` is told whether Enter ended it."""
        super().__init__(id=id, placeholder=hint, compact=True, select_on_focus=False)
        self._on_closed = closed
        self.display = self.cursor_blink = False

    def ask(self, text: str = "") -> None:
        self.display, self.value, self.cursor_position = True, text, len(text)
        self.screen.set_focus(self)  # at once, so that keys typed ahead land here

    def action_step(self, by: int) -> None:
        """The up and down keys do nothing here."""

    def action_close(self, is_entered: bool = False) -> None:
        if self.display:
            self.display = False
            self._on_closed(is_entered)

    async def action_submit(self) -> None:
        self.action_close(is_entered=True)
