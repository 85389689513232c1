"""The explorer's screen: its panes, and what each key does."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Footer, Static

from tfinspect.base.errors import Error, MissingFeedsError
from tfinspect.base.text import count, printable, some
from tfinspect.commands.options import Loading
from tfinspect.explorer import colouring
from tfinspect.explorer.background import Background, Work
from tfinspect.explorer.outline import Item, Node, Outline
from tfinspect.explorer.runs import Runs
from tfinspect.explorer.samples import Samples
from tfinspect.explorer.script import Script
from tfinspect.explorer.viewpoint import Viewpoint
from tfinspect.explorer.widgets import bars, dialogs
from tfinspect.explorer.widgets.finder import Finder
from tfinspect.explorer.widgets.graph import Graph, Neighbours
from tfinspect.explorer.widgets.pane import Pane, at_once
from tfinspect.explorer.widgets.tree import Tree
from tfinspect.explorer.widgets.value import ValuePane
from tfinspect.layers.layer import Layer
from tfinspect.render.numbers import alarms
from tfinspect.render.reports.layers import LayerDetail
from tfinspect.render.reports.ops import OpDetail
from tfinspect.render.screen import BAD, Line, Screen

if TYPE_CHECKING:  # these need NumPy, for which the first screen does not wait
    from tfinspect.run.tracing import Trace

_WIDE = (130, 30)  # from this many columns and lines on, the graph moves up beside the details


class Explorer(App[None]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = at_once(
        Binding("slash", "search", "search"),
        Binding("f", "feed", "feed"),
        Binding("g", "graph", "graph"),
        Binding("v", "value('view')", "view"),
        Binding("c", "colour", "colour"),
        Binding("n", "first_bad", "NaN"),
        Binding("s", "script", "script"),
        Binding("question_mark", "keys", "keys"),
        Binding("q", "quit", "quit"),
        Binding("left_square_bracket", "value('channel', -1)", show=False),
        Binding("right_square_bracket", "value('channel')", show=False),
        Binding("comma", "value('iteration', -1)", show=False),
        Binding("full_stop", "value('iteration')", show=False),
        Binding("less_than_sign", "sample(-1)", show=False),
        Binding("greater_than_sign", "sample(1)", show=False),
        Binding("a", "value('axes')", show=False),
        Binding("o", "value('output')", show=False),
        Binding("r", "value('run')", show=False),
        Binding("z", "zoom('value')", show=False),
        Binding("d", "zoom('details')", show=False),
        Binding("y", "copy_name", show=False),
        Binding("backspace", "go_back", show=False),
        Binding("escape", "cancel", show=False),
        Binding("ctrl+c", "cancel(True)", show=False),
    )

    def __init__(
        self,
        outline: Outline,
        runs: Runs,
        viewpoint: Viewpoint,
        loading: Loading,
        start: Item | None = None,
        samples: Samples | None = None,
    ) -> None:
        super().__init__(ansi_color=True)
        self.theme, self.animation_level = "ansi-dark", "none"
        self._outline, self._runs, self._start = outline, runs, start
        self._script, self._samples = Script(runs, loading, samples), samples
        self.background = Background(self.call_later, outline.model.interrupt, self._show_note)
        self.outline_tree, self.details = Tree(outline, self._select), Pane("details")
        self.value = ValuePane(outline, runs, self.background, viewpoint)
        self.graph, self.status = Graph(Neighbours(outline), self._jump), bars.Status(self.background)
        self._finder = Finder(outline, self.outline_tree, self._end_search)
        self._feeder = bars.Prompt("feed", "NAME=VALUE", self._end_feed)
        self._panes = Container(self.outline_tree, self.details, self.value, self.graph, id="panes")
        self._node: Node | None = None
        self._header = Static(bars.header(outline, runs, samples), id="header")
        self._trail: list[Node] = []  # where each jump came from
        self._colour: str | None = "error" if runs.other else None
        self._bad: Item | None = None  # where the first NaN was found
        self._bug: Exception | None = None

    def run_to_the_end(self) -> None:
        """A bug is raised once the terminal is restored, so that `dispatch.guarded` reports it."""
        try:
            self.run()
        finally:
            self.background.close(wait=self._runs.is_shared)
        if self._bug:
            raise self._bug

    def _handle_exception(self, error: Exception) -> None:
        self._bug = self._bug or error
        self.exit()

    def compose(self) -> ComposeResult:
        yield from (self._header, self._panes, self.status, self._finder, self._feeder, Footer(compact=True))

    def on_mount(self) -> None:
        self.details.border_title, self.graph.border_title = "Details", "Graph"
        first = next((node for node in self._outline.roots if isinstance(node.item, Layer) and node.item.weights), None)
        self.outline_tree.show_node(self._outline.row_of(self._start) if self._start else first)
        self.screen.set_focus(self.outline_tree)
        work = Work("Inferring shapes", self._warm_up, self._show_shapes, self._fail, can_cancel=False)
        self.call_after_refresh(self.background.submit, work)
        self.call_after_refresh(self._paint)

    def _warm_up(self) -> None:
        self._finder.search.prepare()
        if self._outline.model.kind != "checkpoint":
            self._outline.model.warm_up()

    def on_resize(self, event: events.Resize) -> None:
        self.call_after_refresh(self._arrange, event.size.width >= _WIDE[0] and event.size.height >= _WIDE[1])

    def _arrange(self, is_wide: bool) -> None:
        self.set_class(is_wide, "-wide")
        first, second = (self.graph, self.value) if is_wide else (self.value, self.graph)
        self._panes.move_child(first, before=second)

    async def on_event(self, event: events.Event) -> None:
        """A letter goes into the prompt at once, for the reason that `at_once` gives."""
        if isinstance(event, events.Key) and event.is_printable and isinstance(self.focused, bars.Prompt):
            self.focused.insert_text_at_cursor(event.character or "")
        else:
            await super().on_event(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A prompt or a dialog has the keys to itself."""
        is_free = len(self.screen_stack) < 2 and not isinstance(self.focused, bars.Prompt)
        return is_free or action == "quit" or (action, parameters) == ("cancel", (True,))

    # The selection

    @property
    def item(self) -> Item | None:
        return self._node.item if self._node else None

    def _select(self, node: Node | None) -> None:
        if node is not self._node:
            before, self._node = self.item, node
            self.details.show(partial(_details, node))
            if self.item is not before or before is None:
                self.status.say("")
                self.graph.show(self.item)
                self.value.select(self.item)

    def _show_note(self, text: str) -> None:
        self.status.say(text, "dim")

    def _show_shapes(self, _: None) -> None:
        self.outline_tree.refresh()
        self.details.show(partial(_details, self._node))

    def _jump(self, item: Item) -> None:
        self._finder.action_close()
        self._trail += [self._node] if self._node else []
        self.outline_tree.reveal(item)

    def action_go_back(self) -> None:
        if self._trail:
            self.outline_tree.show_node(self._trail.pop())

    def action_graph(self) -> None:
        was_walking = self.graph.has_focus
        self.action_zoom()
        self.screen.set_focus(self.outline_tree if was_walking else self.graph)

    def action_zoom(self, name: str = "") -> None:
        """One pane on the whole screen. With no name, or that of the zoomed pane, all the panes."""
        name = "" if self._panes.has_class(f"-only-{name}") else name
        self._panes.set_classes(name and f"-only-{name}")
        self.screen.set_focus(self.query_one(f"#{name or 'tree'}"))

    def action_value(self, step: str, by: int = 1) -> None:
        self.value.step(step, by)

    # The prompts

    def action_search(self) -> None:
        self.action_zoom()
        self._finder.begin()

    def _end_search(self, left: Node | None) -> None:
        self._trail += [left] if left else []
        self.screen.set_focus(self.outline_tree)

    def action_feed(self) -> None:
        inputs = self._outline.model.io(infer=False).inputs
        port = next((each for each in inputs if each.output not in self._runs.feeds), inputs[0] if inputs else None)
        self._feeder.ask(f"{printable(port.label)}=" if port else "")
        self.status.say("Feed a literal, zeros, ones, random, random:LOW..HIGH or @FILE.", "dim")

    def _end_feed(self, is_entered: bool) -> None:
        self.action_zoom()
        self.status.say("")
        if line := self._feeder.value if is_entered else "":
            self._submit(f"Reading {printable(line[:40])}", partial(self._runs.enter, line), self._show_feeds)

    def _show_feeds(self, _: None) -> None:
        self._header.update(bars.header(self._outline, self._runs, self._samples))
        self._bad = None
        self.value.select(self.item)
        self._paint()

    # Runs of the whole model

    def action_colour(self) -> None:
        ring = [None, *colouring.NAMES, *["error"] * bool(self._runs.other), None]
        self._colour = ring[ring.index(self._colour) + 1]
        self.status.say("")
        self._paint()

    def _paint(self) -> None:
        name, outline, runs = self._colour, self._outline, self._runs
        self._show_measure(colouring.by_parameters(outline) if name == "parameters" else None)
        if name == "time":
            self._submit("Measuring", lambda: colouring.by_time(outline, runs.profile()), self._show_measure)
        elif name == "range":
            self._submit("Measuring", lambda: colouring.by_range(outline, runs.trace()), self._show_measure)

        elif name == "error":
            self._submit("Comparing", lambda: colouring.by_error(outline, runs.matches()), self._show_measure)

    def action_sample(self, by: int) -> None:
        if self._samples:
            self._submit("Reading a sample", partial(self._samples.step, by), self._show_feeds)
        else:
            self.status.say("There are no samples. Start explore with --data.")

    def _show_measure(self, measure: colouring.Measure | None) -> None:
        if measure is None or measure.name == self._colour:
            self.outline_tree.paint(measure)

    def action_first_bad(self) -> None:
        self._submit("Looking for the first NaN or Inf", self._runs.first_bad, self._show_first_bad)

    def _show_first_bad(self, found: Trace | None) -> None:
        if found is None or found.stats is None:
            self.status.say("No value is NaN or Inf.", "green")
            return
        self._bad = found.output.op
        self._jump(self._bad)
        self.value.select(self._bad, found.output.index, found.iteration)
        when = "" if found.iteration is None else f" in iteration {found.iteration}"
        self.status.say(f"The first bad value: {alarms(found.stats)} in {found.name}{when}.", BAD)

    def _submit(self, label: str, do: Callable[[], Any], then: Callable[[Any], None]) -> None:
        self.background.submit(Work(label, do, then, self._fail))

    def _fail(self, error: Error) -> None:
        unfed = error.names if isinstance(error, MissingFeedsError) else []
        self.status.say(f"That needs {some(unfed, 3)}. Press f to feed." if unfed else str(error), BAD)

    def action_cancel(self, or_quit: bool = False) -> None:
        if self.background.cancel():
            self.status.say("Cancelled. If it had begun, variables start again from their saved values.")
            self.value.cancelled()
        elif or_quit:
            self.exit()
        else:
            self.action_zoom()

    # Copying names and command lines

    def action_copy_name(self) -> None:
        if self.item:
            self.copy_to_clipboard(printable(self.item.name))
            self.status.say(f"Copied {self.item.name}")

    def script_lines(self) -> list[tuple[str, str]]:
        script, item, value = self._script, self.item, self.value
        lines = []
        if item and value.output and value.result.value:
            lines.append(("the value", script.of_value(item, value.output, value.result, value.viewpoint)))
        if item and item is self._bad:
            lines.append(("the first NaN or Inf", script.of_first_bad()))
        lines.append(("the details", script.of_details(item)))
        return lines + ([(f"the {self._colour}", script.of_measure(self._colour))] if self._colour else [])

    def action_script(self) -> None:
        lines = self.script_lines()
        self.copy_to_clipboard(printable(lines[0][1]))
        self.push_screen(dialogs.script_dialog(lines))

    def action_keys(self) -> None:
        self.push_screen(dialogs.keys_dialog())


def _details(node: Node | None, screen: Screen, height: int) -> Iterable[Line]:
    if node is None:
        return []
    if node.item is None:
        return [[(printable(node.label), "bold")], [(f"{count(len(node.ops), 'op')}. → unfolds them.", "dim")]]
    report = LayerDetail(node.item) if isinstance(node.item, Layer) else OpDetail(node.item)
    return (part for line in report.lines(screen) for part in screen.flowed(line))
