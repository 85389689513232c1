"""An ONNX file as a `StoredModel`: an op for each input, initialiser and node."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from google.protobuf.message import DecodeError
from onnx import defs, helper

from tfinspect.backends.onnx import protos
from tfinspect.backends.onnx.protos import Facts, OnnxConstant
from tfinspect.base.errors import Error, ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.formats.content import content_of
from tfinspect.graph.ports import Port, Ports, TensorSpec
from tfinspect.graph.stored import StoredModel, unique_names
from tfinspect.model import (
    Attributes,
    Body,
    BodyKind,
    Call,
    Constant,
    Edge,
    Graph,
    Layout,
    Operation,
    StoredTensor,
    Wiring,
    expanded_size,
)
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
_OWN_DOMAINS = ("com.microsoft", "com.microsoft.nchwc")  # onnxruntime's, which the onnx package does not define


class Node(NamedTuple):
    """What one op stands for in the file."""

    type: str
    name: str
    writes: Sequence[str]  # the names of tensors
    reads: Sequence[str] = ()  # with those that its loops and branches take from outside
    proto: Any = None  # a NodeProto, or the tensor or the value that the op is
    number: int = -1  # among the graph's nodes


class OnnxModel(StoredModel):
    kind, title = "onnx", "ONNX model"
    may_be_channels_first = True

    def __init__(self, path: Path, source: Path | None, infer: Callable[[], Sequence[Mapping[str, Facts]]]) -> None:
        """`infer` gives the facts of the values in each of `protos.graphs_in` the main graph."""
        snapshot = Snapshot([path])
        data, _ = content_of(path)
        try:
            self.proto = onnx.ModelProto.FromString(data[:])
        except DecodeError:
            raise ReadError(f"{path} is a truncated or corrupt ONNX model. Copy or export it again.") from None
        super().__init__(path, source, len(data), snapshot)
        self.file, self.producer, self._infer_facts = path.absolute(), self.proto.ir_version, infer
        self.external = list(filter(protos.is_external, protos.tensors_in(self.proto)))
        names = {
            e.value.replace("\0", "") for tensor in self.external for e in tensor.external_data if e.key == "location"
        }
        self._data_files = [self.file.parent / name for name in sorted(names)]
        self.data_snapshot = Snapshot(self._data_files, snapshot)
        self.opsets = {_domain(each.domain): each.version for each in self.proto.opset_import}
        self.local = {
            (f.domain, f.name, f.overload): ".".join(filter(None, (f.domain, f.name, f.overload)))
            for f in self.proto.functions
        }
        self.bodies: dict[str, OnnxBody] = {}
        self.sizes: dict[Body, int] = {}
        self.top = OnnxBody(self, self.proto.graph, None, itertools.count())
        for name, function in zip(self.local.values(), self.proto.functions, strict=False):
            self.bodies[name] = OnnxBody(self, function, name, None)
        self.graph = Graph(self.top, self.shapes)
        self.tensor_names = {
            name: TensorSpec(f"{self.top.names[position]}:{index}", None, None)
            for name, (position, index) in self.top.edges.items()
        }

    @cached_property
    def facts(self) -> Sequence[Mapping[str, Facts]]:
        return self._infer_facts()

    @property
    def function_names(self) -> list[str]:
        return list(self.bodies)

    def function_body(self, name: str) -> OnnxBody | None:
        return self.bodies.get(name)

    def listed_ports(self) -> Ports:
        """An initialiser that the file lists as an input too is no port, though it can be fed."""

        def port(value: onnx.ValueInfoProto) -> Port:
            spec, (dtype, shape) = self.tensor_names.get(value.name), protos.facts_of(value.type)
            name, output = (spec.name, self.output(spec.name)) if spec else (value.name, None)
            return Port(value.name, name, dtypes.named(dtype) if dtype else None, shape, output)

        inputs = [port(node.proto) for node in self.top.nodes if node.type == "Placeholder"]
        return Ports(None, inputs, list(map(port, self.proto.graph.output)))

    @property
    def parts(self) -> list[Path]:
        return [*super().parts, *self._data_files]

    def is_function(self, type: str) -> bool:
        return any(name == type for _, name, _ in self.local)

    def is_stateful(self, op: Operation) -> bool:
        return op.type.startswith(("Random", "Multinomial", "Bernoulli", "Dropout"))

    def comparable_attrs(self, op: Operation) -> Mapping[str, object]:
        """The version of the op's definition counts as one: it may decide what the op computes."""
        node = node_of(op)
        if node.number < 0 or not (schema := self.schema_of(node.proto)):
            return op.attrs
        defaults = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
        return {**{k: self.value_of(v) for k, v in defaults.items()}, **op.attrs, "version": schema.since_version}

    def schema_of(self, node: onnx.NodeProto) -> defs.OpSchema | None:
        domain = _domain(node.domain)
        with suppress(defs.SchemaError, TypeError):
            return defs.get_schema(node.op_type, self.opsets.get(domain, 0), domain)
        return None

    def value_of(self, attribute: onnx.AttributeProto) -> object:
        def plain(value: object) -> object:
            if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
                return OnnxConstant(value, self.file, self.data_snapshot)
            if isinstance(value, bytes):
                return value.decode(errors="backslashreplace")
            return (
                list(map(plain, value))
                if isinstance(value, list)
                else value
                if isinstance(value, int | float)
                else str(value)
            )

        if attribute.ref_attr_name or not attribute.type:  # in a function, it stands for an attribute of the caller
            return f"@{attribute.ref_attr_name}"
        return plain(helper.get_attribute_value(attribute))


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def node_of(op: Operation) -> Node:
    assert isinstance(op.graph.body, OnnxBody)
    return op.graph.body.nodes[op.position]


class OnnxBody:
    """The main graph, the body of a loop or a branch, or a function. See `model.Body` for its members."""

    in_module = False

    def __init__(self, model: OnnxModel, graph: Any, function: str | None, numbers: Iterator[int] | None) -> None:
        """`numbers` counts the graphs in the order of `protos.graphs_in`. Those of functions have no number."""
        self._model, self.function, self._number = model, function, next(numbers) if numbers else None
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
            if local := model.local.get((proto.domain, proto.op_type, proto.overload)):
                calls[len(rest)].append(("", local, ""))
            rest.append(Node(proto.op_type, name, writes, [*filter(None, proto.input), *outside], proto, number))
        known = {name for node in (*inputs, *rest) for name in node.writes}
        read = dict.fromkeys([*(name for node in rest for name in node.reads), *self._results])
        self.captured: list[str] = [name for name in read if name not in known] if function else []
        inputs += [Node("_Arg", name, [name]) for name in self.captured]
        self.nodes, self.num_args = [*inputs, *rest], len(inputs) if function else 0
        self.calls = {
            len(inputs) + place: tuple(Call(BodyKind.OTHER, *each, partial(model.bodies.get, each[1])) for each in own)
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
        self.effects: Sequence[int] = ()

    def _add_body(self, name: str, graph: onnx.GraphProto, numbers: Iterator[int] | None) -> OnnxBody:
        name = f"{self.function}/{name}" if self.function else name
        while name in self._model.bodies:
            name += "@"
        body = self._model.bodies[name] = OnnxBody(self._model, graph, name, numbers)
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
        quantizations = dict(self._quantizations())

        def layout(position: int, node: Node) -> Layout:
            facts = [self.facts_of(name, self._model.facts) for name in node.writes]
            tensors = [
                StoredTensor(None, n, f[1], quantizations.get(n)) for n, f in zip(node.writes, facts, strict=True)
            ]
            is_known = node.number < 0 or position in self.calls or node.proto.domain in _OWN_DOMAINS
            types = tuple(dtypes.named(dtype) if dtype else None for dtype, _ in facts)
            return Layout((), types, {}, {}, is_known or bool(self._model.schema_of(node.proto)), tuple(tensors))

        return [layout(*each) for each in enumerate(self.nodes)]

    def facts_of(self, name: str, inferred: Sequence[Mapping[str, Facts]]) -> Facts:
        if constant := self._constant(name):
            return constant.dtype, constant.shape
        return (None, None) if self._number is None else inferred[self._number].get(name, (None, None))

    @property
    def result_types(self) -> list[DType | None]:
        types = [layout.output_types for layout in self.layouts]
        return [types[position][index] if position < len(types) else None for position, index in self.wiring.results]

    def expanded_size(self) -> int:
        return expanded_size(self, self._model.sizes)

    def device(self, position: int) -> str:
        return ""

    def text(self) -> str | None:
        return None

    def whole_node(self, position: int) -> object:
        return self.nodes[position].proto

    def attrs(self, position: int) -> Attributes:
        node, model = self.nodes[position], self._model
        if node.type == "Const" and node.number < 0:
            value = OnnxConstant(node.proto, model.file, model.data_snapshot)
            return {"dtype": value.dtype, "value": value}
        if node.type == "_Arg" and node.number < 0:
            return {"T": self.layouts[position].output_types[0], "index": position}
        if node.number < 0:
            dtype, shape = protos.facts_of(node.proto.type)
            return {"dtype": dtype and dtypes.named(dtype), "shape": shape}
        found = {each.name: model.value_of(each) for each in node.proto.attribute if not each.HasField("g")}
        for side in ("input", "output"):  # the others are numbered without the optional ones that are left out
            names = list(getattr(node.proto, side))
            if omitted := [at for at, name in enumerate(names) if not name and any(names[at:])]:
                found[f"omitted_{side}s"] = omitted
        if node.type == "Constant" and "value" not in found and len(node.proto.attribute) == 1:
            found = {"value": _as_constant(node.proto.attribute[0], model) or next(iter(found.values()))}
        return dict(sorted(found.items())) | ({"domain": node.proto.domain} if node.proto.domain else {})

    def _constant(self, name: str) -> Constant | None:
        position, _ = self.edges.get(name, (None, 0))
        value = self.attrs(position).get("value") if position is not None and self.roles[position] == "Const" else None
        return value if isinstance(value, Constant) else None

    def _quantizations(self) -> Iterator[tuple[str, Quantization]]:
        """ONNX says how integers stand for real numbers in the ops that make them and read them."""
        for position, node in enumerate(self.nodes):
            if node.type not in ("QuantizeLinear", "DequantizeLinear") or not (node.reads[1:] and node.writes):
                continue
            constants, attrs = list(map(self._constant, node.reads[1:3])), self.attrs(position)
            if all(constants) and not attrs.get("block_size"):
                with suppress(Error):  # `check` reports a weight that cannot be read
                    scale, *zero = (each.numpy().ravel() for each in constants if each)
                    points = tuple(map(int, zero[0].astype(float))) if zero else ()
                    name = node.writes[0] if node.type == "QuantizeLinear" else node.reads[0]
                    rank = len(self.facts_of(name, self._model.facts)[1] or ())
                    axis = attrs.get("axis", 1) % max(rank, 1) if len(scale) > 1 else 0
                    if rank or len(scale) == 1:
                        yield name, Quantization(tuple(map(float, scale)), points, axis)


def _as_constant(attribute: onnx.AttributeProto, model: OnnxModel) -> Constant | None:
    """A Constant node may hold its value as a sparse tensor, a number, a string, or a list of those."""
    types = {"float": onnx.TensorProto.FLOAT, "int": onnx.TensorProto.INT64, "string": onnx.TensorProto.STRING}
    type = types.get(attribute.name.removeprefix("value_").removesuffix("s"))
    if type is None or attribute.ref_attr_name:
        return None
    value = helper.get_attribute_value(attribute)
    dims, values = ([len(value)], value) if isinstance(value, list) else ([], [value])
    return OnnxConstant(helper.make_tensor("", type, dims, values), model.file, model.data_snapshot)
