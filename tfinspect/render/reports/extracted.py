"""What `extract` prints: the inputs and outputs of what it wrote, and how large that is."""

from collections.abc import Iterator

from tfinspect.api import Extracted
from tfinspect.render.reports.model_facts import IoReport
from tfinspect.render.screen import Line, Screen
from tfinspect.text import count, printable, size


class ExtractedReport(IoReport):
    def __init__(self, made: Extracted) -> None:
        super().__init__(made.ports)
        self._made = made

    def document(self) -> object:
        facts = {field: value for field, value in self._made._asdict().items() if field != "ports"}
        return {**self._made.ports.as_json(), **facts}

    def lines(self, screen: Screen) -> Iterator[Line]:
        made = self._made
        yield from super().lines(screen)
        verdict = "It gives the same values as the model." if made.verified else "It is not verified."
        told = f"Wrote {printable(made.path)}: {count(made.ops, 'op')}, {size(made.bytes)}. {verdict}"
        yield from screen.wrapped(told, "green" if made.verified else "yellow")
