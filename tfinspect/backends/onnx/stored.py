"""An ONNX file as a `StoredModel`."""

from collections.abc import Callable, Mapping
from pathlib import Path

from google.protobuf.message import DecodeError

from tfinspect.backends.onnx import protos
from tfinspect.backends.onnx.bodies import OnnxBody, Subgraphs, node_of
from tfinspect.backends.onnx.package import messages
from tfinspect.base.errors import ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.formats.content import content_of
from tfinspect.graph.ports import Port, Ports, TensorSpec
from tfinspect.graph.stored import StoredModel
from tfinspect.model import Graph, Operation
from tfinspect.tensors import dtypes


class OnnxModel(StoredModel):
    kind, title, producer_title = "onnx", "ONNX model", "IR version"
    may_be_channels_first = True

    def __init__(self, path: Path, source: Path | None, infer: Callable[[], protos.Inferred]) -> None:
        """`infer` gives the dtype and shape of every tensor. It is called on first need."""
        snapshot = Snapshot([path])
        data, _ = content_of(path)
        try:
            self.proto = messages.ModelProto.FromString(data[:])
        except DecodeError:
            raise ReadError(f"{path} is a truncated or corrupt ONNX model. Copy or export it again.") from None
        super().__init__(path, source, len(data), snapshot)
        self.file, self.producer = path.absolute(), self.proto.ir_version
        self.external = list(filter(protos.is_external, protos.tensors_in(self.proto)))
        entries = (entry for tensor in self.external for entry in tensor.external_data)
        names = {entry.value.replace("\0", "") for entry in entries if entry.key == "location"}
        self._data_files = [self.file.parent / name for name in sorted(names)]
        self.data_snapshot = Snapshot(self._data_files, snapshot)
        self.subgraphs = Subgraphs(self.proto, self.file, self.data_snapshot, infer)
        main = self.subgraphs.main
        self.graph = Graph(main, self.shapes)
        self.tensor_names = {
            name: TensorSpec(f"{main.names[position]}:{index}", None, None)
            for name, (position, index) in main.edges.items()
        }

    @property
    def function_names(self) -> list[str]:
        return list(self.subgraphs.bodies)

    def function_body(self, name: str) -> OnnxBody | None:
        return self.subgraphs.bodies.get(name)

    def listed_ports(self) -> Ports:
        """An initialiser that the file lists as an input too is not a port, though it can be fed."""

        def port(value: messages.ValueInfoProto) -> Port:
            spec, (dtype, shape) = self.tensor_names.get(value.name), protos.facts_of(value.type)
            name, output = (spec.name, self.output(spec.name)) if spec else (value.name, None)
            return Port(value.name, name, dtypes.named(dtype) if dtype else None, shape, output)

        inputs = [
            port(node.proto) for node in self.subgraphs.main.nodes if node.type == "Placeholder" and node.number < 0
        ]
        return Ports(None, inputs, list(map(port, self.proto.graph.output)))

    @property
    def parts(self) -> list[Path]:
        return [*super().parts, *self._data_files]

    def is_function(self, type: str) -> bool:
        return any(name == type for _, name, _ in self.subgraphs.local)

    def is_stateful(self, op: Operation) -> bool:
        return op.type.startswith(("Random", "Multinomial", "Bernoulli", "Dropout"))

    def comparable_attrs(self, op: Operation) -> Mapping[str, object]:
        """The version of the op's definition counts as an attribute: it may decide what the op computes."""
        from onnx import defs

        node, subgraphs = node_of(op), self.subgraphs
        if node.number < 0 or not (schema := protos.schema_of(node.proto, self.proto, defs)):
            return op.attrs
        declared = {name: each.default_value for name, each in schema.attributes.items()}
        defaults = {name: subgraphs.value_of(value) for name, value in declared.items() if value.type}
        return {**defaults, **op.attrs, "version": schema.since_version}
