"""A graph that can be edited: the top level and each function as nodes by name, with edges written as in a GraphDef."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import data_type, set_shape, to_array
from tfinspect.backends.tensorflow.reader.library import Library
from tfinspect.backends.tensorflow.rewrite.nodes import Namer, set_attrs, set_tensor
from tfinspect.backends.tensorflow.rewrite.shape_steps import LARGE_CONSTANT
from tfinspect.graph.traits import BACK_EDGES
from tfinspect.model import Operation, split_name
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType


def source(edge: str) -> str:
    """The name of the node that a data or control edge comes from."""
    return split_name(edge.removeprefix("^"))[0]


def index_of(edge: str) -> int:
    return split_name(edge)[1] or 0


def edge_from(name: str, index: int) -> str:
    return f"{name}:{index}" if index else name


def data_inputs(node: protos.NodeDef) -> list[str]:
    return [edge for edge in node.input if edge[0] != "^"]


def control_inputs(node: protos.NodeDef) -> list[str]:
    return [edge for edge in node.input if edge[0] == "^"]


def type_attr(node: protos.NodeDef, name: str) -> DType:
    return dtypes.base_or_float(dtypes.from_number(node.attr[name].type))


@dataclass(eq=False)
class Net:
    """The top level, or one function. Each function has exactly one caller, so an edit affects no other use."""

    program: Program
    nodes: dict[str, protos.NodeDef] = field(default_factory=dict)
    args: list[tuple[str, DType | None]] = field(default_factory=list)  # edges read these, but they are not nodes
    results: list[str] = field(default_factory=list)
    result_types: list[DType | None] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)  # the nodes that a function runs although nothing reads them
    prefix: str = ""  # what the names of a function's nodes start with
    is_compiled: bool = False

    def add(self, type: str, inputs: Iterable[str] = (), /, *, name: str | None = None, **attrs: object) -> str:
        """Add a node, or put it in the place of the node called `name`."""
        node = protos.NodeDef(name=name or self.program.namer.added(type), op=type, input=inputs)
        set_attrs(node, **attrs)
        self.nodes[node.name] = node
        self.program.large.pop(node.name, None)
        return node.name

    def constant(self, value: Array, dtype: DType, after: Iterable[str] = (), name: str | None = None) -> str:
        name = self.add("Const", after, name=name, dtype=dtype)
        tensor = self.nodes[name].attr["value"].tensor
        if value.size > LARGE_CONSTANT and dtype.kind != "S":  # inference does not read it, so it stays outside
            tensor.dtype, self.program.large[name] = data_type(dtype), value
            set_shape(tensor.tensor_shape, value.shape)
        else:
            set_tensor(tensor, value, dtype)
        return name

    def value(self, name: str) -> Array:
        """The value of a Const node."""
        large = self.program.large.get(name)
        return to_array(self.nodes[name].attr["value"].tensor, name) if large is None else large

    def type_of(self, edge: str) -> str:
        """The op type that an edge comes from. It is empty for an argument."""
        node = self.nodes.get(source(edge))
        return node.op if node else ""

    def is_caller(self, edge: str) -> bool:
        """Whether an edge comes from a loop, a branch or a call.

        A control edge from such a node and a data edge from it do not imply each other, because TensorFlow lowers it.
        """
        node = self.nodes.get(source(edge))
        return bool(node and self.program.callees(node))

    def of_type(self, *types: str) -> list[protos.NodeDef]:
        return [node for node in self.nodes.values() if node.op in types]

    def readers(self) -> dict[str, list[tuple[protos.NodeDef, int]]]:
        """For each edge, the nodes that read it, and at which input."""
        found: dict[str, list[tuple[protos.NodeDef, int]]] = {}
        for node in self.nodes.values():
            for slot, edge in enumerate(node.input):
                found.setdefault(edge, []).append((node, slot))
        return found

    def reroute(self, moves: Mapping[str, str]) -> bool:
        """Replace each edge that is a key of `moves` with its value. Returns whether anything changed."""
        changed = not moves.keys().isdisjoint(self.results)
        for node in self.nodes.values() if moves else ():
            if not moves.keys().isdisjoint(node.input):
                node.input[:], changed = [moves.get(edge, edge) for edge in node.input], True
        self.results = [moves.get(edge, edge) for edge in self.results]
        return changed

    def in_order(self, roots: Iterable[str] | None = None) -> list[protos.NodeDef]:
        """The nodes that `roots` need, or all, each after its inputs. A loop's back edges do not count for order."""
        ordered, seen = [], set()
        starts = list(self.nodes if roots is None else roots)
        for start in starts:
            stack = [("", iter([start]))]
            while stack:
                for name in stack[-1][1]:
                    if name not in seen and name in self.nodes:
                        seen.add(name)
                        earlier = [source(edge) for edge in self.nodes[name].input]
                        starts += [each for each in earlier if self.type_of(each) in BACK_EDGES]
                        stack.append((name, iter([each for each in earlier if self.type_of(each) not in BACK_EDGES])))
                        break
                else:
                    if name := stack.pop()[0]:
                        ordered.append(self.nodes[name])
        return ordered


@dataclass(eq=False)
class Program:
    """A top level with its functions. No two nodes in it have the same name until `naming` has run."""

    library: Library  # of the model that it comes from, for the definitions of op types
    producer: int
    namer: Namer
    owners: dict[str, Operation]  # the model's op behind each node that has one
    functions: dict[str, Net] = field(default_factory=dict)
    gradients: dict[str, str] = field(default_factory=dict)  # from function to function
    large: dict[str, Array] = field(default_factory=dict)  # the values of large constants, by node

    def __post_init__(self) -> None:
        self.top = Net(self)

    @property
    def nets(self) -> list[Net]:
        return [self.top, *self.functions.values()]

    def every_node(self) -> Iterator[protos.NodeDef]:
        return (node for net in self.nets for node in net.nodes.values())

    def callees(self, node: protos.NodeDef) -> list[str]:
        """The functions that a node calls."""
        if node.op in self.functions:
            return [node.op]
        if not self.functions or not self.library.may_call(node.op):
            return []
        named = [each.name for _, value in sorted(node.attr.items()) for each in (value.func, *value.list.func)]
        return [name for name in named if name in self.functions]

    def output_types(self, node: protos.NodeDef) -> tuple[DType | None, ...]:
        make = self.library.layout_maker(node.op)
        return make(node.attr).output_types if make else ()

    def input_types(self, node: protos.NodeDef) -> tuple[DType | None, ...]:
        make = self.library.layout_maker(node.op)
        return make(node.attr).input_types if make else ()
