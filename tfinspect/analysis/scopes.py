"""The tree of name scopes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tfinspect.analysis.weights import weights_among
from tfinspect.model import Operation


@dataclass
class Scope:
    name: str  # the whole path; empty for the top
    ops: int = 0  # in it and in the scopes under it
    parameters: int = 0
    children: dict[str, "Scope"] = field(default_factory=dict)
    own: list[Operation] = field(default_factory=list)

    def walk(self, depth: int) -> Iterator[tuple["Scope", int]]:
        """The scopes under it to `depth`, with their levels. One that only wraps another is passed over."""
        stack = [(self, 0)]
        while stack:
            scope, level = stack.pop()
            while level and len(scope.children) == 1 and not scope.own:
                scope = next(iter(scope.children.values()))
            yield scope, level
            if level < depth:
                stack += [(child, level + 1) for child in reversed(scope.children.values())]


def scope_tree(ops: Iterable[Operation], root: str = "") -> Scope:
    """The scopes of the ops under `root`."""
    ops = [op for op in ops if not root or op.name.startswith(f"{root}/")]
    sizes = {weight.op: weight.parameters for weight in weights_among(ops)}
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
