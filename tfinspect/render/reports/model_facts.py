"""Reports about a whole model: `info`, `io` and `extract`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from tfinspect.api.records import Info
from tfinspect.backends.findings import Finding
from tfinspect.base import notes
from tfinspect.base.text import count, printable, size, some
from tfinspect.extract.plan import Extracted
from tfinspect.graph.features import Feature
from tfinspect.graph.ports import Port, Ports
from tfinspect.render.plain import compact
from tfinspect.render.report import Report
from tfinspect.render.screen import BAD, DTYPE, SHAPE, WARN, Column, Line, Screen, cell_text
from tfinspect.tensors.shapes import shape_text

_MOST_PORTS = 12


class _Sided(NamedTuple):
    side: str  # "input" or "output"
    port: Port


def _sided(ports: Ports, most: int | None = None) -> list[_Sided]:
    sides = (("input", ports.inputs), ("output", ports.outputs))
    return [_Sided(side, port) for side, listed in sides for port in listed[:most]]


def _port_lines(ports: Sequence[_Sided], screen: Screen, terse: bool = False) -> Iterator[Line]:
    from tfinspect.render.table import table

    is_listed = any(port.output and port.output.op.layout.tensors for _, port in ports)
    is_keyed = all(port.key for _, port in ports)
    columns: list[Column[_Sided]] = [
        Column("", lambda row: row.side, "dim"),
        Column("key", lambda row: row.port.key, "bold", "name"),
        Column("tensor", lambda row: _stored_name(row.port), kind="name", spare=is_listed and is_keyed),
        Column("index", lambda row: row.port.output and row.port.output.tensor, kind="number"),
        Column("dtype", lambda row: row.port.dtype or "?", DTYPE),
        Column("shape", lambda row: "" if terse and row.port.shape is None else shape_text(row.port.shape), SHAPE),
        Column("scale", lambda row: _quantization(row.port)[0], kind="number"),
        Column("zero point", lambda row: _quantization(row.port)[1], kind="number"),
        Column("guessed because", lambda row: None if terse or is_listed else row.port.reason, "dim", "prose"),
    ]
    yield from table(ports, columns, screen)
    for _, port in () if terse else ports:
        if about := port.metadata:
            parts = [about.name, about.description.rstrip("."), count(len(about.labels), "label") * bool(about.labels)]
            parts += [
                f"{word} {some(f'{n:g}' for n in each)}"
                for word, each in (("mean", about.mean), ("std", about.std))
                if each
            ]
            yield from screen.wrapped(f"{port.label}: {'; '.join(filter(None, parts))}.", "dim")


def _stored_name(port: Port) -> str:
    """A file that lists its tensors has its own names for them, which its runtime's callers use."""
    return port.output.stored_name if port.output and port.output.op.layout.tensors else port.name


def _quantization(port: Port) -> tuple[str | None, int | None]:
    if not (found := port.output and port.output.quantization):
        return None, None
    return (f"{found.scale[0]:.8g}", sum(found.zero_point)) if len(found.scale) == 1 else ("by channel", None)


class IoReport(Report):
    def __init__(self, ports: Ports) -> None:
        self._ports = ports

    def document(self) -> object:
        return self._ports.as_json()

    def names(self) -> Iterable[str]:
        return (port.name for _, port in _sided(self._ports))

    def rows(self) -> Iterator[Sequence[str]]:
        for side, port in _sided(self._ports):
            place = (port.name, *port.name.rsplit(":", 1))
            yield side, port.key or "", *place, port.dtype or "", shape_text(port.shape), port.reason or ""
            for each in port.features if side == "input" else ():
                yield "feature", each.name, *place, each.dtype or "", shape_text(each.shape), _feature_kind(each)

    def lines(self, screen: Screen) -> Iterator[Line]:
        from tfinspect.render.table import table

        if key := self._ports.signature:
            yield [("signature ", "dim"), (printable(key), "bold")]
        yield from _port_lines(_sided(self._ports), screen)
        columns: list[Column[Feature]] = [
            Column("feature", lambda feature: feature.name, kind="name"),
            Column("dtype", lambda feature: feature.dtype, DTYPE),
            Column("shape", lambda feature: shape_text(feature.shape), SHAPE),
            Column("kind", _feature_kind, "dim"),
        ]
        for port in self._ports.inputs:
            if features := port.features:
                yield []
                message = "SequenceExample" if any(feature.is_list for feature in features) else "Example"
                yield from screen.wrapped(f"{port.key or port.name} takes serialized tf.{message}s:", "bold")
                yield from table(features, columns, screen)


def _feature_kind(feature: Feature) -> str:
    return f"{feature.kind}, {'required' if feature.required else 'optional'}"


class InfoReport(Report):
    def __init__(self, info: Info) -> None:
        self._info = info
        apart = ("ports", "problems", "producer_title", "facts")
        self._facts = {field: value for field, value in info._asdict().items() if field not in apart} | dict(info.facts)

    def document(self) -> object:
        ports = self._info.ports.as_json()
        fields = ("rule", "level", "op", "message")
        problems = [{field: getattr(problem, field) for field in fields} for problem in self._info.problems]
        return self._facts | {"inputs": ports["inputs"], "outputs": ports["outputs"], "problems": problems}

    def names(self) -> Iterable[str]:
        return [self._info.kind]

    def rows(self) -> Iterator[Sequence[str]]:
        for field, value in self._facts.items():
            if field == "tag_sets":
                yield field, compact(value)
            elif value or field != "platforms":
                yield field, ",".join(value) if isinstance(value, list) else cell_text(value)
        for side, port in _sided(self._info.ports):
            yield side, port.key or "", port.name, port.dtype or "?", shape_text(port.shape)
        for problem in self._info.problems:
            yield "problem", problem.level, problem.rule, problem.op or "", problem.message

    def lines(self, screen: Screen) -> Iterator[Line]:
        info = self._info
        yield [(printable(info.path), "bold")]
        writer = f"TensorFlow {info.tensorflow_version}, " if info.tensorflow_version else ""
        others = [",".join(tags) or "''" for tags in info.tag_sets if tags != info.tags]
        functions = f": the graph and {count(info.functions, 'function')}, each once" if info.functions else ""
        narrower = ". ls and tree count those that the signature needs" if info.signature else ""
        needed = "" if info.kind == "checkpoint" else " that the outputs need"
        described = {
            "kind": f"{info.title}, {info.encoding}, {size(info.bytes)}",
            "written by": f"{writer}{info.producer_title} {info.producer}" if writer or info.producer else "",
            "tags": ",".join(info.tags) + (f" (also: {some(others)})" if others else ""),
            "signatures": some((key + " (in use)" * (key == info.signature) for key in info.signatures), 20),
            "platforms": some(info.platforms),
            "ops": f"{info.ops:,} stored{functions}{narrower}",
            "parameters": "" if info.parameters is None else f"{info.parameters:,}{needed}",
            "checkpoint": info.checkpoint or "",
            "assets": some(info.assets),
            "runtime": f"{version} or later" if (version := info.facts.get("min_runtime_version")) else "",
            "packed": some(cast(list[str], info.facts.get("packed_files", ()))),
        }
        for label, text in described.items():
            for number, line in enumerate(screen.wrapped(text, indent=" " * 12) if text else ()):
                yield [(f"{'' if number else label:<12}", "dim"), (line[0][0][12:], "")]
        if ports := _sided(info.ports, _MOST_PORTS):
            yield []
            yield from _port_lines(ports, screen, terse=True)
        if hidden := len(_sided(info.ports)) - len(ports):
            yield [(f"and {hidden:,} more, which io lists", "dim")]
        yield from self._problems(screen)

    def _problems(self, screen: Screen) -> Iterator[Line]:
        by_rule: dict[str, list[Finding]] = {}
        for problem in self._info.problems:
            by_rule.setdefault(problem.rule, []).append(problem)
        if by_rule:
            yield []
        for rule, (first, *others) in by_rule.items():
            more = f" and {len(others):,} more, which check lists" if others else ""
            where = f" at {screen.short(first.op)}" if first.op else ""
            yield [(rule, BAD if first.level == "error" else WARN), (where + more, "")]
            yield from screen.wrapped(first.message, "dim", "  ")


class ExtractedReport(IoReport):
    def __init__(self, made: Extracted) -> None:
        super().__init__(made.ports)
        self._made = made

    def document(self) -> object:
        facts = {field: value for field, value in self._made._asdict().items() if field != "ports" and value != ""}
        return {**self._made.ports.as_json(), **facts}

    def rows(self) -> Iterator[Sequence[str]]:
        yield from super().rows()
        if self._made.nearness:
            notes.note(f"Wrote {self._made.path}. {self._made.nearness}.")

    def lines(self, screen: Screen) -> Iterator[Line]:
        made = self._made
        yield from super().lines(screen)
        verdict = "It gives the same values as the model." if made.verified else "It is not verified."
        verdict = f"{printable(made.nearness)}." if made.verified and made.nearness else verdict
        text = f"Wrote {printable(made.path)}: {count(made.ops, 'op')}, {size(made.bytes)}. {verdict}"
        yield from screen.wrapped(text, "green" if made.verified else "yellow")
