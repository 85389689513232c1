"""ONNX's graphs and functions as the model's `Body`: an op for each input, initialiser and node."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from tfinspect import model
from tfinspect.backends.onnx import protos
from tfinspect.backends.onnx.package import messages
from tfinspect.backends.onnx.protos import Facts, Inferred, OnnxConstant
from tfinspect.base.errors import Error
from tfinspect.base.snapshot import Snapshot
from tfinspect.graph.stored import unique_names
from tfinspect.model import Attributes, Body, BodyKind, Call, Constant, Edge, Layout, Operation, StoredTensor, Wiring
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.quantization import Quantization

_ROLES = {
    **dict.fromkeys(("Gemm", "MatMulInteger", "QLinearMatMul", "MatMulNBits", "FusedMatMul", "FusedGemm"), "MatMul"),
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv", "FusedConv"), "Conv2D"),
    **dict.fromkeys(("Loop", "Scan"), "While"),
    "ConvTranspose": "Conv2DBackpropInput",
    "Constant": "Const",
    "Unsqueeze": "ExpandDims",
    "Clip": "ClipByValue",
    "QuantizeLinear": "Quantize",
    "DequantizeLinear": "Dequantize",
    "Min": "Minimum",
    "Max": "Maximum",
}


class Subgraphs:
    """The main graph, subgraphs and functions of one file, and what they share: weights and inferred types."""

    def __init__(
        self, proto: messages.ModelProto, file: Path, snapshot: Snapshot, infer: Callable[[], Inferred]
    ) -> None:
        """`snapshot` is of the files that hold external data."""
        self._file, self._snapshot, self._infer = file, snapshot, infer
        keys = [(each.domain, each.name, each.overload) for each in proto.functions]
        self.local = {key: ".".join(filter(None, key)) for key in keys}  # the name of each of the file's functions
        self.bodies: dict[str, OnnxBody] = {}
        self.sizes: dict[Body, int] = {}  # of bodies with their calls opened
        self.main = OnnxBody(self, proto.graph, None, itertools.count())
        for name, function in zip(self.local.values(), proto.functions, strict=False):
            self.bodies[name] = OnnxBody(self, function, name, None)

    @cached_property
    def facts(self) -> Inferred:
        return self._infer()

    def constant(self, tensor: messages.TensorProto | messages.SparseTensorProto) -> Constant:
        return OnnxConstant(tensor, self._file, self._snapshot)

    def value_of(self, attribute: messages.AttributeProto) -> object:
        def plain(value: object) -> object:
            if isinstance(value, messages.TensorProto | messages.SparseTensorProto):
                return self.constant(value)
            if isinstance(value, bytes):
                return value.decode(errors="backslashreplace")
            if isinstance(value, list):
                return list(map(plain, value))
            return value if isinstance(value, int | float) else str(value)

        if attribute.ref_attr_name or not attribute.type:  # in a function, it refers to an attribute of the caller
            return f"@{attribute.ref_attr_name}"
        return plain(protos.attribute_value(attribute))


class Node(NamedTuple):
    """What one op stands for in the file."""

    type: str
    name: str
    writes: Sequence[str]  # the names of tensors
    reads: Sequence[str] = ()  # including those that its subgraphs capture from outside
    proto: Any = None  # a NodeProto, or the tensor or the value that the op is
    number: int = -1  # among the graph's nodes


def node_of(op: Operation) -> Node:
    assert isinstance(op.graph.body, OnnxBody)
    return op.graph.body.nodes[op.position]


class OnnxBody(Body):
    """The main graph, the body of a loop or a branch, or a function."""

    calls: Mapping[int, tuple[Call, ...]] = {}
    effects: Sequence[int] = ()
    _outer: OnnxBody | None = None  # the graph that holds this one

    def __init__(self, library: Subgraphs, graph: Any, function: str | None, numbers: Iterator[int] | None) -> None:
        """`numbers` counts the graphs in the order of `protos.graphs_in`. Those of functions have no number."""
        self._library, self.function, self._number = library, function, next(numbers) if numbers else None
        self._results = [getattr(each, "name", each) for each in graph.output]
        weights = {each.name: each for each in getattr(graph, "initializer", ())}
        weights |= {each.values.name: each for each in getattr(graph, "sparse_initializer", ())}
        entry = "Placeholder" if function is None else "_Arg"
        given = [(getattr(each, "name", each), each) for each in graph.input]
        inputs = [Node(entry, name, [name], (), each) for name, each in given if function or name not in weights]
        rest = [Node("Const", name, [name], (), each) for name, each in weights.items()]
        calls = {}
        for number, proto in enumerate(graph.node):
            writes = list(filter(None, proto.output))
            name = proto.name or next(iter(writes), proto.op_type)
            inner = [(attr, self._add_body(f"{name}/{attr}", body, numbers)) for attr, body in protos.bodies_of(proto)]
            outside = dict.fromkeys(each for _, body in inner for each in body.captured)
            calls[len(rest)] = [(attr.removesuffix("_branch"), body.function or "", attr) for attr, body in inner]
            if local := library.local.get((proto.domain, proto.op_type, proto.overload)):
                calls[len(rest)].append(("", local, ""))
            rest.append(Node(proto.op_type, name, writes, [*filter(None, proto.input), *outside], proto, number))
        known = {name for node in (*inputs, *rest) for name in node.writes}
        read = dict.fromkeys([*(name for node in rest for name in node.reads), *self._results])
        self.captured: list[str] = [name for name in read if name not in known] if function else []
        inputs += [Node("_Arg", name, [name]) for name in self.captured]
        self.nodes, self.num_args = [*inputs, *rest], len(inputs) if function else 0
        self.calls = {
            len(inputs) + place: tuple(
                Call(BodyKind.OTHER, *each, partial(library.bodies.get, each[1])) for each in own
            )
            for place, own in calls.items()
            if own
        }
        self.types = [node.type for node in self.nodes]
        self.roles = [_ROLES.get(type, type) for type in self.types]
        self.names: list[str] = unique_names([(node.name, len(node.writes)) for node in self.nodes])
        self.edges: dict[str, Edge] = {}
        for position, node in enumerate(self.nodes):
            for index, name in enumerate(node.writes):
                self.edges.setdefault(name, (position, index))

    def _add_body(self, name: str, graph: messages.GraphProto, numbers: Iterator[int] | None) -> OnnxBody:
        name = f"{self.function}/{name}" if self.function else name
        while name in self._library.bodies:
            name += "@"
        body = self._library.bodies[name] = OnnxBody(self._library, graph, name, numbers)
        body._outer = self
        return body

    @cached_property
    def wiring(self) -> Wiring:
        absent: dict[str, int] = {}

        def edge(name: str) -> Edge:
            return self.edges.get(name) or (absent.setdefault(name, len(self.nodes) + len(absent)), 0)

        inputs = [tuple(map(edge, node.reads)) for node in self.nodes]
        return Wiring(inputs, {}, list(map(edge, self._results)) if self.function else [], [], list(absent))

    @cached_property
    def layouts(self) -> Sequence[Layout]:
        quantizations, defined = dict(self._quantizations()), self._library.facts.defined

        def layout(position: int, node: Node) -> Layout:
            facts = [self.facts_of(name, self._library.facts) for name in node.writes]
            pairs = zip(node.writes, facts, strict=True)
            tensors = [StoredTensor(None, name, shape, quantizations.get(name)) for name, (_, shape) in pairs]
            is_known = node.number < 0 or position in self.calls or (node.proto.domain, node.type) in defined
            types = tuple(dtypes.named(dtype) if dtype else None for dtype, _ in facts)
            return Layout((), types, {}, {}, is_known, tuple(tensors))

        return [layout(*each) for each in enumerate(self.nodes)]

    def facts_of(self, name: str, inferred: Inferred) -> Facts:
        if constant := self._constant(name):
            return constant.dtype, constant.shape
        if self._outer and name in self.captured:
            return self._outer.facts_of(name, inferred)
        return (None, None) if self._number is None else inferred.by_graph[self._number].get(name, (None, None))

    @property
    def result_types(self) -> list[DType | None]:
        types = [layout.output_types for layout in self.layouts]
        return [types[position][index] if position < len(types) else None for position, index in self.wiring.results]

    def expanded_size(self) -> int:
        return model.expanded_size(self, self._library.sizes)

    def whole_node(self, position: int) -> object:
        return self.nodes[position].proto

    def attrs(self, position: int) -> Attributes:
        node, library = self.nodes[position], self._library
        if node.type == "Const" and node.number < 0:
            value = library.constant(node.proto)
            return {"dtype": value.dtype, "value": value}
        if node.type == "_Arg" and node.number < 0:
            return {"T": self.layouts[position].output_types[0], "index": position}
        if node.number < 0:
            dtype, shape = protos.facts_of(node.proto.type)
            return {"dtype": dtype and dtypes.named(dtype), "shape": shape}
        found = {each.name: library.value_of(each) for each in node.proto.attribute if not each.HasField("g")}
        for side in ("input", "output"):  # the others are numbered without the optional ones that are left out
            names = list(getattr(node.proto, side))
            if omitted := [at for at, name in enumerate(names) if not name and any(names[at:])]:
                found[f"omitted_{side}s"] = omitted
        if node.type == "Constant" and "value" not in found and len(node.proto.attribute) == 1:
            found = {"value": _as_constant(node.proto.attribute[0], library) or next(iter(found.values()))}
        return dict(sorted(found.items())) | ({"domain": node.proto.domain} if node.proto.domain else {})

    def _constant(self, name: str) -> Constant | None:
        position, _ = self.edges.get(name, (None, 0))
        value = self.attrs(position).get("value") if position is not None and self.roles[position] == "Const" else None
        return value if isinstance(value, Constant) else None

    def _quantizations(self) -> Iterator[tuple[str, Quantization]]:
        """ONNX keeps a tensor's scale and zero point on the ops that quantize and dequantize it."""
        for position, node in enumerate(self.nodes):
            if node.type not in ("QuantizeLinear", "DequantizeLinear") or not (node.reads[1:] and node.writes):
                continue
            constants, attrs = list(map(self._constant, node.reads[1:3])), self.attrs(position)
            if all(constants) and not attrs.get("block_size"):
                with suppress(Error):  # `check` reports a weight that cannot be read
                    scale, *zero = (each.numpy().ravel() for each in constants if each)
                    points = tuple(map(int, zero[0].astype(float))) if zero else ()
                    name = node.writes[0] if node.type == "QuantizeLinear" else node.reads[0]
                    shape = self.facts_of(name, self._library.facts)[1] or ()
                    axis = attrs.get("axis", 1) % max(len(shape), 1) if len(scale) > 1 else 0
                    if len(scale) == 1 or (shape and shape[axis] in (None, len(scale))):
                        yield name, Quantization(tuple(map(float, scale)), points, axis)


def _as_constant(attribute: messages.AttributeProto, library: Subgraphs) -> Constant | None:
    """A Constant node may hold its value as a sparse tensor, a number, a string, or a list of those."""
    types = {"float": "FLOAT", "int": "INT64", "string": "STRING"}
    type = types.get(attribute.name.removeprefix("value_").removesuffix("s"))
    stored = messages.AttributeProto.AttributeType.Name(attribute.type)
    if type is None or attribute.ref_attr_name or not type.startswith(stored.removesuffix("S")):
        return None
    value = protos.attribute_value(attribute)
    dims, values = ([len(value)], value) if isinstance(value, list) else ([], [value])
    tensor = messages.TensorProto(data_type=getattr(messages.TensorProto, type), dims=dims)
    getattr(tensor, f"{type.lower()}_data").extend(values)
    return library.constant(tensor)
