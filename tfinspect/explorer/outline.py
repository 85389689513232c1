"""The tree that the explorer shows: inputs, layers and their ops, and the bodies of calls, loops and branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from tfinspect.api.model import Model
from tfinspect.base.errors import UsageError
from tfinspect.base.text import count
from tfinspect.graph.calls import without_calls
from tfinspect.graph.weights import Weight
from tfinspect.layers.layer import Layer
from tfinspect.model import Graph, Operation, Output
from tfinspect.render.reports.ops import is_supporting

Item = Layer | Operation
_MOST_UNFOLDED = 16  # more ops than this are grouped by their scopes


class Node:
    """One row of the tree. It stands for a layer or an op, or else is a folder of `ops`."""

    def __init__(
        self,
        label: str,
        item: Item | None = None,
        ops: Sequence[Operation] = (),
        unfold: Callable[[], list[Node]] | None = None,
    ) -> None:
        self.label, self.item, self.ops, self._unfold = label, item, ops, unfold
        self.parent: Node | None = None
        self.depth = 0
        self.is_open = False

    @property
    def can_open(self) -> bool:
        return self._unfold is not None

    @property
    def kind(self) -> str:
        if self.item is None:
            return count(len(self.ops), "op")
        return self.item.kind if isinstance(self.item, Layer) else self.item.type

    @cached_property
    def children(self) -> list[Node]:
        found = self._unfold() if self._unfold else []
        for child in found:
            child.parent, child.depth = self, self.depth + 1
        return found

    def visible(self) -> Iterator[Node]:
        """This row, and those under it that are unfolded."""
        yield self
        for child in self.children if self.is_open else ():
            yield from child.visible()


class Outline:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.ops = model.operations  # this opens every call, which two threads must not do at once
        self.layers = [] if model.kind == "checkpoint" else model.layers()
        self._owners = {op: layer for layer in self.layers for op in layer.ops}
        self._layer_weights = {weight.op: weight for layer in self.layers for weight in layer.weights}
        ports = [port for port in model.io(infer=False).inputs if port.output] if self.layers else []
        self._keys = {port.output.op: port.key for port in ports if port.output}
        self._inputs = {op: key for op, key in self._keys.items() if op not in self._owners}
        self.roots = [Node(self.label(op), op) for op in self._inputs]
        self.roots += [Node(each.name, each, each.ops, partial(self._of_layer, each)) for each in self.layers]
        rest = [op for op in self.ops if not (op.graph.caller or op in self._owners or op in self._inputs)]
        if not self.layers:
            self.roots += self._grouped(rest)
        elif rest:
            self.roots.append(Node("in no layer", None, rest, partial(self._grouped, rest)))

    def label(self, item: Item) -> str:
        """A short name that makes sense without its parent row."""
        if isinstance(item, Layer):
            return item.name
        return self._keys.get(item) or "/".join(without_calls(item.name)[-2:]) or item.name

    def layer_of(self, op: Operation) -> Layer | None:
        return self._owners.get(op)

    def is_input(self, op: Operation) -> bool:
        return op in self._inputs

    def named(self, name: str) -> Item:
        """A layer's exact name first, then an op or a key, then any other name of a layer."""
        if layer := next((each for each in self.layers if name in (each.name, f"layer:{each.name}")), None):
            return layer
        try:
            return self.model.op(name)
        except UsageError:
            inner = self.model.output(name).op  # a layer's output, by an ending of the layer's name or a scope in it
            layer = self.layer_of(inner)
            return layer if layer and layer.name.endswith(name) else inner

    def weight(self, op: Operation) -> Weight | None:
        return self._layer_weights.get(op) or self._all_weights.get(op)

    def parameters(self, op: Operation) -> int:
        """Where there are layers, only their weights count, so that the sums agree with `summary`."""
        weight = (self._layer_weights if self.layers else self._all_weights).get(op)
        return weight.parameters if weight else 0

    def row_of(self, item: Item) -> Node:
        """An op may have several rows: this is the one in its layer."""
        among = self.roots
        for step in self._path(item):
            while (node := _leading_to(step, among)).item is not step:
                among = node.children
            among = node.children
        return node

    @cached_property
    def _all_weights(self) -> dict[Operation, Weight]:
        return {weight.op: weight for weight in self.model.describe_weights(self.ops)}

    def _path(self, item: Item) -> list[Item]:
        if isinstance(item, Layer):
            return [item]
        if self._is_directly_in_layer(item):
            return [self._owners[item], item]
        return [*self._path(item.graph.caller), item] if item.graph.caller and item not in self._inputs else [item]

    def _is_directly_in_layer(self, op: Operation) -> bool:
        layer = self._owners.get(op)
        callers = (graph.caller for graph in op.graph.lineage() if graph.caller)
        return layer is not None and all(self._owners.get(caller) is not layer for caller in callers)

    def _of_layer(self, layer: Layer) -> list[Node]:
        """What computes, then the weights, and then a folder of the ops that only supply those."""
        own = list(filter(self._is_directly_in_layer, layer.ops))
        weights = [weight.op for weight in layer.weights]
        supplies = [op for op in own if is_supporting(op) and op not in self._layer_weights]
        nodes = self._grouped([op for op in own if not is_supporting(op) and op not in self._layer_weights])
        nodes += self._grouped(weights)
        return nodes + ([Node("supplies", None, supplies, partial(self._grouped, supplies))] if supplies else [])

    def _of_op(self, op: Operation) -> list[Node]:
        if len(op.bodies) == 1:
            return self._of_body(op.bodies[0])
        roles = [(body.call.role if body.call else "", body) for body in op.bodies]
        return [Node(role, None, body.operations, partial(self._of_body, body)) for role, body in roles]

    def _of_body(self, body: Graph) -> list[Node]:
        return self._grouped(sorted(body.operations, key=is_supporting))

    def _grouped(self, ops: Sequence[Operation]) -> list[Node]:
        """A row for each op, named past the scope that they share. Many ops go into a folder for each next scope."""
        paths = [op.name[len(op.graph.prefix) :].split("/") for op in ops]
        shared = 0
        for ours, theirs in zip(min(paths, default=[])[:-1], max(paths, default=[])[:-1], strict=False):
            if ours != theirs:
                break
            shared += 1
        shared = min([shared, *(len(path) - 1 for path in paths)])
        groups: dict[object, list[tuple[Operation, str]]] = {}
        for op, path in zip(ops, paths, strict=True):
            is_grouped = len(ops) > _MOST_UNFOLDED and len(path) > shared + 1
            groups.setdefault(path[shared] if is_grouped else op, []).append((op, "/".join(path[shared:])))
        nodes = []
        for scope, named in groups.items():
            members, (op, label) = [op for op, _ in named], named[0]
            if len(members) > 1:
                nodes.append(Node(f"{scope}/", None, members, partial(self._grouped, members)))
            else:
                nodes.append(Node(label, op, members, partial(self._of_op, op) if op.bodies else None))
        return nodes


def outputs_of(item: Item | None) -> Sequence[Output]:
    return item.outputs if item else ()


def _leading_to(item: Item, among: Sequence[Node]) -> Node:
    """The item's own row, or else the folder that holds it."""
    own = next((node for node in among if node.item is item), None)
    return own or next(node for node in among if node.item is None and item in node.ops)
