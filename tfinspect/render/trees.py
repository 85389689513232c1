"""Listings that a terminal shows as trees."""

from collections.abc import Sequence

from tfinspect.graph.walks import Link, Visit
from tfinspect.layers.scopes import Scope
from tfinspect.render.report import Column, Listing
from tfinspect.render.screen import SHAPE, TYPE


def branches(levels: Sequence[int]) -> list[str]:
    """The lines that lead to each item of a tree that is listed top down. Level 0 has none."""
    drawn, continuing = [], set[int]()
    for level in reversed(levels):
        trunk = "".join("│ " if outer in continuing else "  " for outer in range(max(1, level - 20), level))
        drawn.append(trunk + ("├ " if level in continuing else "└ ") if level else "")
        continuing = {outer for outer in continuing if level - 21 < outer < level} | {level}
    return drawn[::-1]


def scope_listing(scopes: Sequence[tuple[Scope, int]]) -> Listing[int]:
    lines = branches([level for _, level in scopes])

    def record(row: int) -> dict[str, object]:
        scope, level = scopes[row]
        return {"scope": scope.name, "depth": level, "ops": scope.ops, "parameters": scope.parameters}

    def label(row: int) -> str:
        scope, level = scopes[row]
        return (scope.name.rpartition("/")[2] if level else scope.name) + "/"

    columns: list[Column[int]] = [
        Column("scope", lambda row: scopes[row][0].name, kind="name", shown=label),
        Column("depth", lambda row: scopes[row][1], only="tsv"),
        Column("ops", lambda row: scopes[row][0].ops, kind="number", shown=lambda row: f"{scopes[row][0].ops:,}"),
        Column(
            "parameters",
            lambda row: scopes[row][0].parameters,
            SHAPE,
            "number",
            shown=lambda row: f"{n:,}" if (n := scopes[row][0].parameters) else "",
        ),
    ]
    return Listing(range(len(scopes)), columns, record, indent=lines.__getitem__)


def visit_listing(visits: Sequence[Visit], upstream: bool) -> Listing[int]:
    """The index is always that of the reader's input."""
    lines = branches([visit.depth for visit in visits])

    def record(row: int) -> dict[str, object]:
        link, depth, _ = visits[row]
        return {
            "op": link.op.name,
            "index": link.index,
            "type": link.op.type,
            "depth": depth,
            "output": link.value and link.value.name,
        }

    def name(row: int) -> str:
        link = visits[row].link
        return link.value.name if upstream and link.value and link.op.num_outputs > 1 else link.op.name

    columns: list[Column[int]] = [
        Column("op", lambda row: visits[row].link.op.name, kind="name", shown=name),
        Column("input", lambda row: visits[row].link.index, "dim", "number"),
        Column(
            "type",
            lambda row: visits[row].link.op.type,
            TYPE,
            shown=lambda row: visits[row].link.op.type or "not in the graph",
        ),
        Column("depth", lambda row: visits[row].depth, only="tsv"),
        Column("output", lambda row: (value := visits[row].link.value) and value.name, only="tsv"),
        Column("", lambda row: "again" * visits[row].repeated, "dim", only="table"),
    ]
    return Listing(
        range(len(visits)), columns, record, indent=lines.__getitem__ if any(v.depth > 1 for v in visits) else None
    )


def path_listing(links: Sequence[Link]) -> Listing[Link]:
    def record(link: Link) -> dict[str, object]:
        return {"name": link.op.name, "type": link.op.type, "via": link.value and link.value.name, "index": link.index}

    columns: list[Column[Link]] = [
        Column("op", lambda link: link.op.name, kind="name"),
        Column("type", lambda link: link.op.type, TYPE),
        Column("via", lambda link: link.value and link.value.name, only="tsv"),
        Column(
            "input",
            lambda link: link.index,
            "dim",
            "number",
            shown=lambda link: link.index if link.value or link is links[0] else "control",
        ),
    ]
    return Listing(links, columns, record)
