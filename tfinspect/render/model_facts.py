"""Reports about a whole model: `info` and `io`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfinspect.render.plain import compact
from tfinspect.render.report import Column, Report, cell_text
from tfinspect.render.screen import BAD, DTYPE, SHAPE, WARN, Line, Screen
from tfinspect.tensors.shapes import shape_text
from tfinspect.text import count, printable, size, some

Record = dict[str, Any]
KIND_NAMES = {"graphdef": "GraphDef", "savedmodel": "SavedModel", "metagraph": "MetaGraph", "checkpoint": "checkpoint"}
_MOST_PORTS = 12


def _ports(document: Record) -> list[Record]:
    return [{"side": side[:-1], **port} for side in ("inputs", "outputs") for port in document[side]]


def _port_lines(ports: Sequence[Record], screen: Screen, brief: bool = False) -> Iterator[Line]:
    from tfinspect.render.table import table

    columns: list[Column[Record]] = [
        Column("", lambda port: port["side"], "dim"),
        Column("key", lambda port: port["key"], "bold", "name"),
        Column("tensor", lambda port: port["name"], kind="name"),
        Column("dtype", lambda port: port["dtype"] or "?", DTYPE),
        Column("shape", lambda port: "" if brief and port["shape"] is None else shape_text(port["shape"]), SHAPE),
        Column("guessed because", lambda port: None if brief else port.get("reason"), "dim", "prose"),
    ]
    return table(ports, columns, screen)


class Io(Report):
    def __init__(self, document: Record) -> None:
        self._document, self._ports = document, _ports(document)

    def document(self) -> object:
        return self._document

    def names(self) -> Iterable[str]:
        return (port["name"] for port in self._ports)

    def rows(self) -> Iterator[Sequence[str]]:
        for port in self._ports:
            facts = (port[field] for field in ("side", "key", "name", "op", "index", "dtype"))
            yield *map(cell_text, facts), shape_text(port["shape"]), port.get("reason", "")
            for feature in port.get("features", ()):
                cells = ("feature", feature["name"], port["name"], port["op"], port["index"], feature["dtype"])
                yield *map(cell_text, cells), shape_text(feature["shape"]), _feature_kind(feature)

    def lines(self, screen: Screen) -> Iterator[Line]:
        from tfinspect.render.table import table

        if key := self._document["signature"]:
            yield [("signature ", "dim"), (printable(key), "bold")]
        yield from _port_lines(self._ports, screen)
        columns: list[Column[Record]] = [
            Column("feature", lambda feature: feature["name"], kind="name"),
            Column("dtype", lambda feature: feature["dtype"], DTYPE),
            Column("shape", lambda feature: shape_text(feature["shape"]), SHAPE),
            Column("kind", _feature_kind, "dim"),
        ]
        for port in self._ports:
            if "features" in port:
                yield []
                yield from screen.wrapped(f"{port['key'] or port['name']} takes serialized tf.Examples:", "bold")
                yield from table(port["features"], columns, screen)


def _feature_kind(feature: Record) -> str:
    return f"{feature['kind']}, {'required' if feature['required'] else 'optional'}"


class Info(Report):
    def __init__(self, document: Record) -> None:
        self._document = document

    def document(self) -> object:
        return self._document

    def names(self) -> Iterable[str]:
        return [self._document["kind"]]

    def rows(self) -> Iterator[Sequence[str]]:
        for field, value in self._document.items():
            if field in ("inputs", "outputs"):
                for port in value:
                    yield field[:-1], port["key"] or "", port["name"], port["dtype"] or "?", shape_text(port["shape"])
            elif field == "problems":
                yield from (("problem", p["level"], p["rule"], p["op"] or "", p["message"]) for p in value)
            elif field == "tag_sets":
                yield field, compact(value)
            else:
                yield field, ",".join(value) if isinstance(value, list) else cell_text(value)

    def lines(self, screen: Screen) -> Iterator[Line]:
        facts = self._document
        yield [(printable(facts["path"]), "bold")]
        writer = f"TensorFlow {facts['tensorflow_version']}, " if facts["tensorflow_version"] else ""
        others = [",".join(tags) or "''" for tags in facts["tag_sets"] if tags != facts["tags"]]
        functions = f", in the graph and {count(facts['functions'], 'function')}" if facts["functions"] else ""
        described = {
            "kind": f"{KIND_NAMES[facts['kind']]}, {facts['encoding']}, {size(facts['bytes'])}",
            "written by": f"{writer}graph version {facts['producer']}" if writer or facts["producer"] else "",
            "tags": ",".join(facts["tags"]) + (f" (also: {some(others)})" if others else ""),
            "signatures": some((key + " (in use)" * (key == facts["signature"]) for key in facts["signatures"]), 20),
            "ops": f"{facts['ops']:,}{functions}",
            "parameters": "" if facts["parameters"] is None else f"{facts['parameters']:,}",
            "checkpoint": facts["checkpoint"] or "",
            "assets": some(facts["assets"]),
        }
        for label, text in described.items():
            for number, line in enumerate(screen.wrapped(text, indent=" " * 12) if text else ()):
                yield [(f"{'' if number else label:<12}", "dim"), (line[0][0][12:], "")]
        ports = _ports({side: facts[side][:_MOST_PORTS] for side in ("inputs", "outputs")})
        if ports:
            yield []
            yield from _port_lines(ports, screen, brief=True)
        if hidden := len(facts["inputs"]) + len(facts["outputs"]) - len(ports):
            yield [(f"and {hidden:,} more, which io lists", "dim")]
        yield from self._problems(screen)

    def _problems(self, screen: Screen) -> Iterator[Line]:
        by_rule: dict[str, list[Record]] = {}
        for problem in self._document["problems"]:
            by_rule.setdefault(problem["rule"], []).append(problem)
        if by_rule:
            yield []
        for rule, (first, *others) in by_rule.items():
            more = f" and {len(others):,} more, which check lists" if others else ""
            where = f" at {screen.short(first['op'])}" if first["op"] else ""
            yield [(rule, BAD if first["level"] == "error" else WARN), (where + more, "")]
            yield from screen.wrapped(first["message"], "dim", "  ")
