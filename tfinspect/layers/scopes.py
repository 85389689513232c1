"""The tree of name scopes."""

import itertools
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tfinspect.base import notes
from tfinspect.base.errors import UsageError
from tfinspect.base.text import brief, did_you_mean, some
from tfinspect.graph.calls import origin
from tfinspect.graph.traits import CONSTANTS, VARIABLES
from tfinspect.graph.weights import weights_among
from tfinspect.model import Operation
from tfinspect.names.lookup import Names, without_ellipsis

_SLASH = re.compile("(?<=.)/")  # PyTorch starts its names with a slash, which opens no scope


@dataclass
class Scope:
    """A name scope, such as `dense` in `dense/MatMul`, with the scopes under it."""

    name: str  # the whole path; empty for the top
    ops: int = 0  # in it and in the scopes under it
    parameters: int = 0
    children: dict[str, "Scope"] = field(default_factory=dict)
    own: list[Operation] = field(default_factory=list)  # the ops directly in it

    def walk(self, depth: int | None) -> list[tuple["Scope", int]]:
        """This scope and those under it to `depth`, with their levels.

        Without a depth it goes one level down, and on through each scope that holds most of the ops or parameters,
        and it folds long runs of numbered scopes.
        """
        found, stack = [], [(self, 0)]
        while stack:
            scope, level = stack.pop()
            found.append((scope, level))
            dominant = scope.ops * 2 > self.ops or scope.parameters * 10 > self.parameters * 9
            if (not level or dominant) if depth is None else level < depth:
                children = _folded(scope.children.values()) if depth is None else list(scope.children.values())
                stack += [(child, level + 1) for child in reversed(children)]
        return found


def _folded(scopes: Iterable[Scope]) -> list[Scope]:
    """A long run of numbered scopes without parameters becomes one, named by a glob."""
    found = []
    for stem, group in itertools.groupby(scopes, lambda s: s.name if s.parameters else re.sub(r"_\d+$", "", s.name)):
        run = list(group)
        found += [Scope(f"{stem}*", sum(scope.ops for scope in run))] if len(run) > 8 else run
    return found


def scope_tree(ops: Iterable[Operation], root: str = "") -> Scope:
    """The scopes of the ops under `root`. A variable that is passed to a function counts where that first reads it."""
    ops = [op for op in ops if not root or op.name.startswith(f"{root}/")]
    homes = {op: op for op in ops if op.type in VARIABLES or op.role in CONSTANTS}
    for op in reversed(ops):
        if op.graph.caller and op.type in ("ReadVariableOp", "ResourceGather") and op.num_inputs:
            homes[origin(op.input(0)).op] = op
    sizes = {weight.op: weight.parameters for weight in weights_among(homes)}
    top, listed = Scope(root), set(ops)
    for op in dict.fromkeys([*(op for op in ops if homes.get(op, op) is op), *homes]):
        chain = [top]
        for segment in _SLASH.split(homes.get(op, op).name[len(root) + 1 if root else 0 :])[:-1]:
            here = chain[-1]
            if segment not in here.children:
                here.children[segment] = Scope(f"{here.name}/{segment}" if here is not top or root else segment)
            chain.append(here.children[segment])
        chain[-1].own += [op] * (op in listed)
        for scope in chain:
            scope.ops += op in listed
            scope.parameters += sizes.get(op, 0)
    return top


def find_scope(text: str, here: str, names: Names) -> str:
    """A scope from a path that is absolute, relative to `here`, a unique ending, or the name of a called function."""
    ending = without_ellipsis(text).strip("/")
    if text in ("", "/"):
        return ""
    preferred, everything = names.covered, names.stored.graph.expanded()
    exact = None
    for start in ("/",) if text.startswith("/") else (f"/{here}/", "/"):
        path = posixpath.normpath(start.replace("//", "/") + text.lstrip("/")).strip("/")
        if exact is None and (not path or _inside(path, everything)):
            exact = path
    # In a TF2 model, a layer's name at the top level holds only its variables. Its ops are in a function.
    held = _inside(exact, preferred) if exact and not text.startswith("/") else []
    if exact is not None and not (held and all(op.type in VARIABLES for op in held)):
        return exact
    for ops in ([op for op in preferred if op.type not in VARIABLES], everything):
        places = ((op.name, op.name.find(f"/{ending}/")) for op in ops)
        found = {name[: at + 1 + len(ending)] for name, at in places if at >= 0}
        found = found or {op.graph.prefix[:-1] for op in ops if op.graph.body.function == text}
        if len(found) == 1 or (found and ending != text.strip("/")):
            return min(found, key=len)
        if exact is not None:
            return exact
        if found:
            raise UsageError(f"'{brief(text)}' is ambiguous. Use one of: {some(sorted(found), 8)}")
    segments = {segment for op in everything[:20_000] for segment in op.name.split("/")[:-1]}
    near = did_you_mean(ending.rpartition("/")[2], segments)
    advice = near or f" The {notes.spelled().command('tree')} command lists them."
    raise UsageError(f"The model has no scope '{brief(text)}'.{advice}")


def _inside(scope: str, ops: Iterable[Operation]) -> list[Operation]:
    return [op for op in ops if op.name.startswith(f"{scope}/")]
