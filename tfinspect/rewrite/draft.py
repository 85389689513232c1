"""One addition to a session's graph, and what the parts that write it share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tfinspect.engine.messages import FileSpan, RawTensor
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.model import Operation, Output
from tfinspect.rewrite.nodes import Namer, UnknownShape, Writer, new_graph, set_attrs
from tfinspect.tensors.dtypes import DType
from tfinspect.text import some
from tfinspect.variables.resources import resource_key


@dataclass
class Lasting:
    """What a session holds for all its programs, under names that do not change."""

    namer: Namer = field(default_factory=lambda: Namer("state/"))
    handles: dict[Operation, str] = field(default_factory=dict)  # the nodes of variables and other resources
    uploaded: dict[object, str] = field(default_factory=dict)  # the variables that hold large constants

    def copy(self) -> "Lasting":
        return Lasting(self.namer, dict(self.handles), dict(self.uploaded))


class Program:
    def __init__(
        self, stored: StoredModel, lasting: Lasting, prefix: str, device: str, optimize: bool, seeded: bool
    ) -> None:
        self.stored, self.lasting, self.optimize, self.seeded = stored, lasting, optimize, seeded
        self.graph = new_graph(stored.producer)
        self.top = Writer(self.graph.node, Namer(prefix), device)
        self.owners: dict[str, Operation] = {}  # the op behind each node
        self.placeholders: dict[Output, str] = {}
        self.uploads: list[tuple[str, str, Any]] = []  # a placeholder, the op that stores it, and a TensorProto
        self.inner_feeds: dict[Output, tuple[str, str]] = {}  # a variable, and the op that stores the feed in it
        self.repairs: dict[str, dict[str, None]] = {}  # what was mended, and where

    def placeholder(self, output: Output, dtype: DType) -> str:
        if output not in self.placeholders:
            self.placeholders[output] = self._input(dtype, self.top.namer(output.op.name))
        return self.placeholders[output]

    def feed_inside(self, output: Output, dtype: DType, writer: Writer) -> str:
        """A fed value in a loop or branch. It gets there through a variable, so that no signature has to change."""
        if output not in self.inner_feeds:
            variable = self.top.namer("_fed")
            self.inner_feeds[output] = (variable, self._store(variable, self.placeholder(output, dtype), dtype))
        return self.read(self.inner_feeds[output][0], dtype, writer)

    def upload(self, op: Operation, tensor: Any, dtype: DType) -> str:
        """The variable that holds a large constant. Its bytes go from the file to TensorFlow once, in no GraphDef."""
        key = (op.graph.body, op.position)
        if key not in self.lasting.uploaded:
            variable = self.lasting.uploaded[key] = self.lasting.namer(op.name)
            source = self._input(dtype)
            self.uploads.append((source, self._store(variable, source, dtype), tensor))
        return self.lasting.uploaded[key]

    def read(
        self, variable: str, dtype: DType, writer: Writer, after: list[str] | None = None, name: str | None = None
    ) -> str:
        if writer is self.top and not after:
            return writer.add("ReadVariableOp", [variable], name=name, dtype=dtype)
        handle = writer.add("VarHandleOp", after or (), shared_name=variable, dtype=dtype, shape=UnknownShape)
        return writer.add("ReadVariableOp", [handle], name=name, dtype=dtype)

    def handle(self, op: Operation, node: Any) -> str:
        """The session's one node for a resource, made from `node` if it is new. One node keeps it on one device."""
        if op not in self.lasting.handles:
            made = self.graph.node.add()
            made.CopyFrom(node)
            made.name, made.device = self.lasting.namer(op.name), self.top.device
            self.share(op, made)
            self.lasting.handles[op] = made.name
        self.owners[self.lasting.handles[op]] = op
        return self.lasting.handles[op]

    def share(self, op: Operation, node: Any) -> None:
        """Name a resource outright, as TensorFlow would otherwise name it after its node."""
        definition = self.stored.registry.runnable[node.op]
        if any(attr.name == "shared_name" for attr in definition.attr):
            set_attrs(node, shared_name="state/." + resource_key(op)[1])

    def repaired(self, what: str, where: str) -> None:
        self.repairs.setdefault(what, {})[where] = None

    def repair_notes(self) -> Iterator[str]:
        for what, places in self.repairs.items():
            yield f"Repaired in memory: {what} ({some(places, 3)})."

    def raw_upload(self, tensor: Any) -> RawTensor:
        blobs = self.stored.file.blobs
        path, span = blobs.path, blobs.span(tensor)
        data = FileSpan(str(path), *span) if path and span else blobs.content(tensor)
        return RawTensor(tensor.dtype, tuple(dim.size for dim in tensor.tensor_shape.dim), data)

    def _input(self, dtype: DType, name: str | None = None) -> str:
        return self.top.add("Placeholder", name=name, dtype=dtype, shape=UnknownShape)

    def _store(self, variable: str, value: str, dtype: DType) -> str:
        self.top.add("VarHandleOp", name=variable, shared_name=variable, dtype=dtype, shape=UnknownShape)
        return self.top.add("AssignVariableOp", [variable, value], dtype=dtype)
