"""The tree of name scopes."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tfinspect.analysis.crossing import origin
from tfinspect.analysis.lookup import Names
from tfinspect.analysis.state import VARIABLES
from tfinspect.analysis.weights import weights_among
from tfinspect.errors import UsageError
from tfinspect.model import Operation
from tfinspect.text import brief, did_you_mean, some


@dataclass
class Scope:
    name: str  # the whole path; empty for the top
    ops: int = 0  # in it and in the scopes under it
    parameters: int = 0
    children: dict[str, "Scope"] = field(default_factory=dict)
    own: list[Operation] = field(default_factory=list)

    def walk(self, depth: int | None) -> list[tuple["Scope", int]]:
        """This scope and those under it to `depth`, with their levels.

        Without a depth it goes one level down, and on through each scope that holds most of the ops or parameters.
        """
        found, stack = [], [(self, 0)]
        while stack:
            scope, level = stack.pop()
            found.append((scope, level))
            dominant = scope.ops * 2 > self.ops or scope.parameters * 10 > self.parameters * 9
            if (not level or dominant) if depth is None else level < depth:
                stack += [(child, level + 1) for child in reversed(scope.children.values())]
        return found


def scope_tree(ops: Iterable[Operation], root: str = "") -> Scope:
    """The scopes of the ops under `root`."""
    ops = [op for op in ops if not root or op.name.startswith(f"{root}/")]
    sizes = _parameters(ops)
    top = Scope(root)
    for op in ops:
        chain = [top]
        for segment in op.name[len(root) + 1 if root else 0 :].split("/")[:-1]:
            here = chain[-1]
            if segment not in here.children:
                here.children[segment] = Scope(f"{here.name}/{segment}" if here is not top or root else segment)
            chain.append(here.children[segment])
        chain[-1].own.append(op)
        for scope in chain:
            scope.ops += 1
            scope.parameters += sizes.get(op, 0)
    return top


def _parameters(ops: list[Operation]) -> dict[Operation, int]:
    """Parameters by op. A variable that is passed to a function counts at the first op there that reads it."""
    homes = {op: op for op in ops if op.type in VARIABLES or op.type == "Const"}
    for op in reversed(ops):
        if op.graph.caller and op.type in ("ReadVariableOp", "ResourceGather") and op.num_inputs:
            homes[origin(op.input(0)).op] = op
    sizes: dict[Operation, int] = {}
    for weight in weights_among(homes):
        sizes[homes[weight.op]] = sizes.get(homes[weight.op], 0) + weight.parameters
    return sizes


def find_scope(text: str, here: str, names: Names) -> str:
    """A scope from a path that is absolute, relative to `here`, a unique ending, or the name of a called function."""
    ending = re.sub(r"^(…|\.\.\.)/", "", text).strip("/")
    if text in ("", "/"):
        return ""
    preferred, everything = names.covered, names.stored.graph.expanded()
    for start in ("/",) if text.startswith("/") else (f"/{here}/", "/"):
        path = posixpath.normpath(start.replace("//", "/") + text.lstrip("/")).strip("/")
        if not path or any(op.name.startswith(f"{path}/") for op in everything):
            return path
    for ops in (preferred, everything):
        places = ((op.name, op.name.find(f"/{ending}/")) for op in ops)
        found = {name[: at + 1 + len(ending)] for name, at in places if at >= 0}
        found = found or {op.graph.prefix[:-1] for op in ops if op.graph.body.function == text}
        if len(found) == 1 or (found and ending != text.strip("/")):
            return min(found, key=len)
        if found:
            raise UsageError(f"'{brief(text)}' is ambiguous. Use one of: {some(sorted(found), 8)}")
    segments = {segment for op in everything[:20_000] for segment in op.name.split("/")[:-1]}
    near = did_you_mean(ending.rpartition("/")[2], segments)
    raise UsageError(f"The model has no scope '{brief(text)}'.{near or ' The tree command lists them.'}")
