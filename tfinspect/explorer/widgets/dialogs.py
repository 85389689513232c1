"""The pages that open over the explorer: its keys, and the command lines for the present view."""

from collections.abc import Sequence

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from tfinspect.base.text import printable
from tfinspect.explorer.widgets.pane import at_once

KEYS = (
    ("↑ ↓ PgUp PgDn", "move in the tree, or scroll a pane"),
    ("→ ← Enter", "unfold and fold"),
    ("/", "search by name or type; Enter goes to the match"),
    ("g", "walk the graph: ↑ to an input, ↓ to a consumer, ← → choose"),
    ("Backspace", "go back along the walk, or from a jump"),
    ("Tab", "the next pane"),
    ("f", "set a feed: NAME=VALUE, or random for all; NAME= forgets"),
    ("v", "picture, heat map, grid, histogram or top entries"),
    ("[ ]", "through the channels"),
    ("a", "draw the last two axes, as attention weights need"),
    (", .", "through the iterations of a loop"),
    ("< >", "through the samples of --data, flipped ones first"),
    ("o", "the next output"),
    ("z d", "the value, or the details, on the whole screen"),
    ("r", "run again, also where that changes a variable"),
    ("c", "colour the tree by parameters, time, range or error"),
    ("n", "jump to the first NaN or Inf"),
    ("y", "copy the name"),
    ("s", "show and copy the command line for this view"),
    ("Esc", "cancel a run"),
    ("q", "quit"),
)


class Dialog(ModalScreen[None]):
    BINDINGS = at_once(
        Binding("escape,enter,question_mark,s", "dismiss", show=False), Binding("q", "app.quit", show=False)
    )

    def __init__(self, title: str, content: Table | Text) -> None:
        super().__init__()
        self._title, self._content = title, content

    def compose(self) -> ComposeResult:
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = self._title, "Esc closes"
            yield Static(self._content)


def keys_dialog() -> Dialog:
    table = Table.grid(padding=(0, 2))
    for keys, meaning in KEYS:
        table.add_row(Text(keys, "bold cyan"), Text(meaning))
    return Dialog("Keys", table)


def script_dialog(lines: Sequence[tuple[str, str]]) -> Dialog:
    """Each line is what it gives, and the command."""
    parts = [Text.assemble((f"# {what}\n", "dim"), (printable(line), "bold")) for what, line in lines]
    return Dialog("The first is on the clipboard", Text("\n\n").join(parts))
