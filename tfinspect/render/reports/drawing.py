"""A sketch as DOT or Mermaid, and through Graphviz as a picture."""

import shutil
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from tfinspect.base import files, notes
from tfinspect.base.errors import RunError, UsageError
from tfinspect.base.text import brief, count, printable
from tfinspect.layers.sketch import Arrow, Box, Sketch
from tfinspect.render.report import Report
from tfinspect.render.screen import Line, Screen
from tfinspect.tensors.shapes import shape_text

_TEXT_FORMATS = {".dot": "dot", ".gv": "dot", ".mmd": "mermaid", ".mermaid": "mermaid"}
_PICTURES = (".svg", ".png", ".pdf")


class Drawing(Report):
    preferred = "dot"

    def __init__(self, sketch: Sketch) -> None:
        self._sketch = sketch
        self._ids = {box: f"n{number}" for number, box in enumerate(sketch.boxes)}
        nested = [box.name for box in sketch.boxes if box.name.count("/") > 1]
        columns = zip(*(name.split("/")[:-1] for name in nested), strict=False) if len(nested) > 1 else ()
        shared = "/".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
        self._prefix = f"{shared}/" if len(shared) > 15 else ""

    def document(self) -> object:
        nodes = [{"name": b.name, "type": b.op.type if b.op else None, "ops": b.ops} for b in self._sketch.boxes]
        edges = [
            {"from": a.source.name, "to": a.target.name, "control": not a.value, "shape": a.value and a.value.shape}
            for a in self._sketch.arrows
        ]
        return {"nodes": nodes, "edges": edges}

    def rows(self) -> Iterator[Sequence[str]]:
        return ((arrow.source.name, arrow.target.name, edge_label(arrow)) for arrow in self._sketch.arrows)

    def names(self) -> Iterator[str]:
        return (box.name for box in self._sketch.boxes)

    def lines(self, screen: Screen) -> Iterator[Line]:
        for source, target, label in self.rows():
            yield [(f"{printable(source)} → {printable(target)}  ", ""), (label, "dim")]

    def text(self, format: str) -> str:
        return "\n".join(self._dot() if format == "dot" else self._mermaid()) + "\n"

    def picture(self, format: str, seconds: float | None = None) -> bytes:
        """As "svg", "png" or "pdf". Graphviz is ended if it takes more than `seconds`."""
        return _graphviz(self.text("dot"), format, seconds)

    def save(self, path: str, format: str | None) -> None:
        suffix = Path(path).suffix.lower()
        if suffix in _PICTURES:
            content = self.picture(suffix[1:])
        elif chosen := (format if format in ("dot", "mermaid") else _TEXT_FORMATS.get(suffix)):
            content = self.text(chosen).encode()
        else:
            raise UsageError(f"Cannot tell a format from the name {path}. End it in .svg, .png, .pdf, .dot or .mmd.")
        with files.write_whole(path) as file:
            file.write(content)
        notes.note(f"Wrote {count(len(self._ids), 'node')} to {path}.")

    def _label(self, box: Box) -> list[str]:
        has_prefix = self._prefix and box.name.startswith(self._prefix)
        name = "…/" + box.name.removeprefix(self._prefix) if has_prefix else box.name
        if box.op:
            return [name, box.op.type or "not in the graph"]
        parameters = f", {count(box.parameters, 'parameter')}" if box.parameters else ""
        return [f"{name}/", count(box.ops, "op") + parameters]

    def _fill(self, box: Box) -> str:
        """The colour of a scope, of the focus or of an input. Other ops have the default."""
        if not box.op:
            return "#dbe9ff"
        return "#ffe9a8" if box.op is self._sketch.focus else "#d9f2d9" if box.op.type.startswith("Placeholder") else ""

    def _dot(self) -> Iterator[str]:
        yield "digraph model {"
        yield '  node [shape=box, style="rounded,filled", fillcolor="#f4f4f4", fontname="Helvetica", fontsize=11];'
        yield '  edge [fontname="Helvetica", fontsize=9, color="#666666"];'
        if self._prefix:
            yield f'  labelloc=t; fontname="Helvetica"; label={_dot_text([f"…/ is {self._prefix}"])};'
        for box, id in self._ids.items():
            fill = self._fill(box)
            yield f"  {id} [label={_dot_text(self._label(box))}" + (f', fillcolor="{fill}"];' if fill else "];")
        for arrow in self._sketch.arrows:
            style = f"label={_dot_text([' ' + edge_label(arrow)])}" if arrow.value else "style=dashed"
            yield f"  {self._ids[arrow.source]} -> {self._ids[arrow.target]} [{style}];"
        yield "}"

    def _mermaid(self) -> Iterator[str]:
        yield "flowchart TD"
        if self._prefix:
            yield f"  prefix>{_mermaid_text([f'…/ is {self._prefix}'])}]"
        for box, id in self._ids.items():
            label = _mermaid_text(self._label(box))
            yield f"  {id}({label})" if box.op else f"  {id}[[{label}]]"
        for arrow in self._sketch.arrows:
            link = f"-->|{_mermaid_text([edge_label(arrow)])}|" if arrow.value else "-.->"
            yield f"  {self._ids[arrow.source]} {link} {self._ids[arrow.target]}"


def edge_label(arrow: Arrow) -> str:
    return shape_text(arrow.value.shape) if arrow.value else "control"


def _dot_text(lines: list[str]) -> str:
    """Graphviz acts on backslashes, and on character entities even in a plain string."""
    inert = (printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(inert) + '"'


def _mermaid_text(lines: list[str]) -> str:
    inert = ("".join(c if c.isalnum() or c in " /_.,?…-" else f"#{ord(c)};" for c in printable(line)) for line in lines)
    return '"' + "<br/>".join(inert) + '"'


def _graphviz(dot: str, format: str, seconds: float | None) -> bytes:
    import subprocess

    program = shutil.which("dot")
    if program is None:
        raise RunError(
            f"Drawing {format.upper()} needs Graphviz, and its dot program is not on PATH. Install it "
            "(apt install graphviz, or brew install graphviz), or write text with tfinspect draw --format dot "
            "or mermaid."
        )
    draw_less = f"Draw less, with {notes.spelled().name('depth')} or a name."
    try:
        with notes.progress("Drawing"):
            done = subprocess.run([program, f"-T{format}"], input=dot.encode(), capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise RunError(f"Graphviz took more than {seconds} seconds. {draw_less}") from None
    if done.returncode:
        raise RunError(f"Graphviz failed: {brief(done.stderr.decode(errors='replace'), 200)}. {draw_less}")
    return done.stdout
