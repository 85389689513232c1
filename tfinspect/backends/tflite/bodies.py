"""TFLite's subgraphs as the model's `Body`: an op for each input, constant, variable tensor and operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from tfinspect.backends.tflite.constants import LiteConstant
from tfinspect.backends.tflite.parsing import Contents, Operator, Tensor, called
from tfinspect.base.snapshot import Snapshot
from tfinspect.graph.stored import unique_names
from tfinspect.model import Attributes, Body, BodyKind, Call, Edge, Layout, Operation, Wiring, expanded_size
from tfinspect.tensors.dtypes import DType

VARIABLE = "VariableTensor"
_ROLES = {
    "FULLY_CONNECTED": "MatMul",
    "BATCH_MATMUL": "BatchMatMul",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2dNative",
    "TRANSPOSE_CONV": "Conv2DBackpropInput",
    "CONV_3D_TRANSPOSE": "Conv3DBackpropInputV2",
    "EMBEDDING_LOOKUP": "Gather",
}
_KINDS = {"WHILE": BodyKind.LOOP, "IF": BodyKind.BRANCH}


class Subgraphs:
    """The subgraphs of one file. `entries` are those that a user can call, and `functions` those that ops call."""

    def __init__(self, contents: Contents, path: Path, snapshot: Snapshot) -> None:
        self.stored, self.path, self.snapshot = contents.subgraphs, path, snapshot
        self.entries = sorted({0, *(signature.subgraph for signature in contents.signatures)})
        numbers: dict[str, int] = {}
        for number, subgraph in enumerate(self.stored):
            name = subgraph.name or f"subgraph_{number}"
            while numbers.setdefault(name, number) != number:
                name += f"@{number}"
        self.names = list(numbers)
        in_use = {number for each in self.stored for op in each.operators for number in called(op).values()}
        self.functions = {name: n for name, n in numbers.items() if n in in_use or n not in self.entries}
        self._bodies: dict[str, LiteBody] = {}
        self.sizes: dict[Body, int] = {}  # of bodies with their calls opened

    def body(self, name: str) -> LiteBody | None:
        if name in self.functions and name not in self._bodies:
            self._bodies[name] = LiteBody(self, [self.functions[name]], name)
        return self._bodies.get(name)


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


class LiteBody(Body):
    """One subgraph that an op calls, or all those that a user can call."""

    def __init__(self, library: Subgraphs, numbers: Sequence[int], function: str | None = None) -> None:
        self._library, self._numbers, self.function = library, numbers, function
        self.num_args = 0 if function is None else len(library.stored[numbers[0]].inputs)
        self.nodes = [node for number in numbers for node in self._nodes(number)]
        self.types = [node.type for node in self.nodes]
        self.roles = list(map(_role, self.types))
        self.names = _unique_names(self.nodes)
        self.edges: dict[tuple[int, int], Edge] = {}  # by subgraph and tensor
        for position, node in enumerate(self.nodes):
            for slot, tensor in enumerate(node.tensors):
                self.edges.setdefault((node.subgraph, tensor.number), (position, slot))

    def _nodes(self, number: int) -> list[Node]:
        """The inputs, and then each operator after the constants that it is the first to read."""
        subgraph = self._library.stored[number]
        tensors, entry = subgraph.tensors, "Placeholder" if self.function is None else "_Arg"
        nodes = [Node(number, entry, (tensors[index],)) for index in subgraph.inputs]
        known = {-1, *subgraph.inputs, *(index for each in subgraph.operators for index in each.outputs)}

        def add_sources(indices: Sequence[int]) -> None:
            for tensor in [tensors[index] for index in dict.fromkeys(indices) if index not in known]:
                known.add(tensor.number)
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
    """Operators get their names before constants, which converters often name after them."""

    def wanted(node: Node) -> tuple[str, int]:
        first = node.tensors[0].stored if node.tensors else None
        name = (first.name.partition(";")[0] or f"tensor_{first.number}") if first else node.type.lower()
        return name, len(node.tensors)

    order = sorted(range(len(nodes)), key=lambda position: nodes[position].type == "Const")
    return [name for _, name in sorted(zip(order, unique_names(wanted(nodes[at]) for at in order), strict=True))]


@cache
def _role(type: str) -> str:
    """Most builtins have the name of TensorFlow's op, in capitals."""
    return _ROLES.get(type) or (type.title().replace("_", "") if type.isupper() else type)
