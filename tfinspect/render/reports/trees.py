"""The reports of `tree`, `consumers` and `producers`, which a terminal shows as trees; `path`, `controls` and `pwd`."""

from collections.abc import Iterable, Sequence

from tfinspect.api.records import Controls, Neighbour, ScopeSize
from tfinspect.base.text import printable
from tfinspect.model import Operation
from tfinspect.render.report import Listing, Report
from tfinspect.render.screen import SHAPE, TYPE, Column, Line, Screen, numeric

_COUNTED = (
    "These are the ops that ls lists: by default those that the signature needs, "
    "and a function's at each call. info counts all that the file stores."
)


def branches(levels: Sequence[int]) -> list[str]:
    """The lines that lead to each item of a tree that is listed top down. Level 0 has none."""
    drawn, continuing = [], set[int]()
    for level in reversed(levels):
        trunk = "".join("│ " if outer in continuing else "  " for outer in range(max(1, level - 20), level))
        drawn.append(trunk + ("├ " if level in continuing else "└ ") if level else "")
        continuing = {outer for outer in continuing if level - 21 < outer < level} | {level}
    return drawn[::-1]


def scope_listing(scopes: Sequence[ScopeSize]) -> Listing[int]:
    lines = branches([each.depth for each in scopes])

    def label(row: int) -> str:
        return (scopes[row].scope.rpartition("/")[2] if scopes[row].depth else scopes[row].scope) + "/"

    def parameters(row: int) -> str:
        return f"{scopes[row].parameters:,}" if scopes[row].parameters else ""

    columns: list[Column[int]] = [
        Column("scope", lambda row: scopes[row].scope, kind="name", shown=label),
        Column("depth", lambda row: scopes[row].depth, only="tsv"),
        numeric("ops", lambda row: scopes[row].ops, lambda row: f"{scopes[row].ops:,}"),
        numeric("parameters", lambda row: scopes[row].parameters, parameters, SHAPE),
    ]
    rows = range(len(scopes))
    return Listing(rows, columns, lambda row: scopes[row]._asdict(), footer=_COUNTED, indent=lines.__getitem__)


class Place(Report):
    """One scope, for `pwd`."""

    def __init__(self, scope: str) -> None:
        self._scope = scope

    def document(self) -> object:
        return {"scope": self._scope}

    def rows(self) -> Iterable[Sequence[str]]:
        return [(self._scope,)]

    def lines(self, screen: Screen) -> Iterable[Line]:
        return [[(printable(self._scope), "")]]


def neighbour_listing(found: Sequence[Neighbour], upstream: bool) -> Listing[int]:
    """The index is always that of the reader's input."""
    lines = branches([each.depth for each in found])

    def record(row: int) -> dict[str, object]:
        op, index, output, depth, _ = found[row]
        return {"op": op.name, "index": index, "type": op.type, "depth": depth, "output": output and output.name}

    def name(row: int) -> str:
        op, output = found[row].op, found[row].output
        return output.name if upstream and output and op.num_outputs > 1 else op.name

    columns: list[Column[int]] = [
        Column("op", lambda row: found[row].op.name, kind="name", shown=name),
        Column("input", lambda row: found[row].index, "dim", "number"),
        Column("type", lambda at: found[at].op.type, TYPE, shown=lambda at: found[at].op.type or "not in the graph"),
        Column("depth", lambda row: found[row].depth, only="tsv"),
        Column("output", lambda row: (output := found[row].output) and output.name, only="tsv"),
        Column("", lambda row: "again" * found[row].repeated, "dim", only="table"),
    ]
    is_tree = any(each.depth > 1 for each in found)
    return Listing(range(len(found)), columns, record, indent=lines.__getitem__ if is_tree else None)


def path_listing(chain: Sequence[Neighbour]) -> Listing[Neighbour]:
    def record(link: Neighbour) -> dict[str, object]:
        via = link.output and link.output.name
        return {"name": link.op.name, "type": link.op.type, "via": via, "index": link.index}

    columns: list[Column[Neighbour]] = [
        Column("op", lambda link: link.op.name, kind="name"),
        Column("type", lambda link: link.op.type, TYPE),
        Column("via", lambda link: link.output and link.output.name, only="tsv"),
        numeric("input", lambda e: e.index, lambda e: e.index if e.output or not e.depth else "control", "dim"),
    ]
    return Listing(chain, columns, record)


class ControlListing(Listing[tuple[Operation, str]]):
    def __init__(self, controls: Controls) -> None:
        edges = [(op, "input") for op in controls.inputs] + [(op, "output") for op in controls.outputs]
        columns: list[Column[tuple[Operation, str]]] = [
            Column("op", lambda edge: edge[0].name, kind="name"),
            Column("control", lambda edge: edge[1]),
            Column("type", lambda edge: edge[0].type, TYPE),
        ]
        super().__init__(edges, columns, tuple)

    def document(self) -> object:
        return {f"control_{side}s": [op.name for op, s in self.items if s == side] for side in ("input", "output")}
