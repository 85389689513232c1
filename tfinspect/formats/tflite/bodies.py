"""TFLite's subgraphs as the model's `Body`: an op for each input, constant, variable tensor and operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from tfinspect.formats.tflite.constants import LiteConstant
from tfinspect.formats.tflite.parsing import called
from tfinspect.formats.tflite.records import Operator, Tensor
from tfinspect.model import Attributes, BodyKind, Call, Edge, Layout, Operation, Wiring, expanded_size
from tfinspect.tensors.dtypes import DType

if TYPE_CHECKING:
    from tfinspect.formats.tflite.subgraphs import Subgraphs

VARIABLE = "VariableTensor"
_KINDS = {"WHILE": BodyKind.LOOP, "IF": BodyKind.BRANCH}


class Node(NamedTuple):
    """What one op stands for in the file."""

    subgraph: int
    type: str
    tensors: tuple[Tensor, ...]  # its outputs
    operator: Operator | None = None
    number: int = -1  # among the subgraph's operators


def node_of(op: Operation) -> Node:
    assert isinstance(op.graph.body, LiteBody)
    return op.graph.body.nodes[op.position]


class LiteBody:
    """One subgraph that an op calls, or all those that a user can call. See `model.Body` for its members."""

    in_module = False

    def __init__(self, library: Subgraphs, numbers: Sequence[int], function: str | None = None) -> None:
        self._library, self._numbers, self.function = library, numbers, function
        self.num_args = 0 if function is None else len(library.stored[numbers[0]].inputs)
        self.nodes = [node for number in numbers for node in self._nodes(number)]
        self.types = [node.type for node in self.nodes]
        self.names = _unique_names(self.nodes)
        self.edges: dict[tuple[int, int], Edge] = {}  # by subgraph and tensor
        for position, node in enumerate(self.nodes):
            for slot, tensor in enumerate(node.tensors):
                self.edges.setdefault((node.subgraph, tensor.stored.number), (position, slot))

    def _nodes(self, number: int) -> list[Node]:
        """The inputs, and then each operator after the constants that it is the first to read."""
        subgraph = self._library.stored[number]
        tensors, entry = subgraph.tensors, "Placeholder" if self.function is None else "_Arg"
        nodes = [Node(number, entry, (tensors[index],)) for index in subgraph.inputs]
        known = {-1, *subgraph.inputs, *(index for each in subgraph.operators for index in each.outputs)}

        def add_sources(indices: Sequence[int]) -> None:
            for tensor in [tensors[index] for index in dict.fromkeys(indices) if index not in known]:
                known.add(tensor.stored.number)
                if tensor.is_variable or tensor.length or tensor.is_external or 0 in tensor.dims:
                    nodes.append(Node(number, VARIABLE if tensor.is_variable else "Const", (tensor,)))

        for place, operator in enumerate(subgraph.operators):
            add_sources(operator.inputs)
            nodes.append(Node(number, operator.type, tuple(tensors[i] for i in operator.outputs), operator, place))
        add_sources(subgraph.outputs)
        return nodes

    @cached_property
    def wiring(self) -> Wiring:
        absent: dict[str, int] = {}

        def edge(subgraph: int, index: int) -> Edge:
            if found := self.edges.get((subgraph, index)):
                return found
            return absent.setdefault(f"unwritten_tensor_{index}", len(self.nodes) + len(absent)), 0

        inputs = [
            tuple(edge(node.subgraph, index) for index in node.operator.inputs if index >= 0) if node.operator else ()
            for node in self.nodes
        ]
        if self.function is None:
            return Wiring(inputs, {}, [], [], list(absent))
        results = [edge(self._numbers[0], index) for index in self._library.stored[self._numbers[0]].outputs]
        return Wiring(inputs, {}, results, self.effects, list(absent))

    @cached_property
    def layouts(self) -> Sequence[Layout]:
        return [
            Layout(
                *((), tuple(tensor.dtype for tensor in node.tensors), {}, {}),
                registered=node.operator is None or node.operator.registered,
                tensors=tuple(tensor.stored for tensor in node.tensors),
            )
            for node in self.nodes
        ]

    @cached_property
    def calls(self) -> Mapping[int, tuple[Call, ...]]:
        found = {}
        for position, node in enumerate(self.nodes):
            if node.operator and (named := called(node.operator)):
                kind, library = _KINDS.get(node.type, BodyKind.OTHER), self._library
                uses = [(option, library.names[number]) for option, number in named.items()]
                found[position] = tuple(
                    Call(kind, option.removesuffix("_subgraph_index"), name, option, partial(library.body, name))
                    for option, name in uses
                )
        return found

    @cached_property
    def effects(self) -> Sequence[int]:
        return [position for position, node in enumerate(self.nodes) if not node.tensors]

    @property
    def result_types(self) -> list[DType | None]:
        subgraph = self._library.stored[self._numbers[0]]
        return [subgraph.tensors[index].dtype for index in subgraph.outputs]

    def expanded_size(self) -> int:
        return expanded_size(self, self._library.sizes)

    def device(self, position: int) -> str:
        return ""

    def text(self) -> str | None:
        return None

    def whole_node(self, position: int) -> Node:
        return self.nodes[position]

    def attrs(self, position: int) -> Attributes:
        node, library = self.nodes[position], self._library
        if node.operator:
            return dict(sorted(node.operator.options.items()))
        [tensor] = node.tensors
        if node.type == "Const":
            value = LiteConstant(tensor, self.names[position], library.path, library.snapshot)
            return {"dtype": tensor.dtype, "value": value}
        if node.type == "_Arg":
            return {"T": tensor.dtype, "index": position}
        return {"dtype": tensor.dtype, "shape": tensor.stored.shape}


def _unique_names(nodes: Sequence[Node]) -> list[str]:
    """Operators choose before constants, which converters often name after them.

    A tensor's name may end in `:1`, so no op may have the name of another's output either.
    """
    names, taken = [""] * len(nodes), set[str]()
    repeats: dict[str, int] = {}
    for position in sorted(range(len(nodes)), key=lambda position: nodes[position].type == "Const"):
        node = nodes[position]
        first = node.tensors[0].stored if node.tensors else None
        name = wanted = (first.name.partition(";")[0] or f"tensor_{first.number}") if first else node.type.lower()
        while not taken.isdisjoint(claims := [name, *(f"{name}:{slot}" for slot in range(len(node.tensors)))]):
            repeats[wanted] = repeats.get(wanted, 0) + 1
            name = f"{wanted}@{repeats[wanted]}"
        taken.update(claims)
        names[position] = name
    return names
