"""A GraphDef under construction, with the state that its writers share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.engine.messages import FileSpan, RawTensor
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.demand import Fill
from tfinspect.backends.tensorflow.rewrite.nodes import SHARED, Namer, UnknownShape, Writer, is_foreign_pin, set_attrs
from tfinspect.base.text import some
from tfinspect.graph.calls import Place, origin, place
from tfinspect.graph.resources import resource_key
from tfinspect.graph.weights import Saved
from tfinspect.model import Operation, Output
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType


@dataclass
class Held:
    """What earlier rewrites have put into a session, and a later one uses instead of adding it again."""

    namer: Namer = field(default_factory=lambda: Namer("state/"))
    handles: dict[Operation, str] = field(default_factory=dict)  # the nodes of variables and other resources
    uploaded: dict[Place, str] = field(default_factory=dict)  # the variables that hold large constants
    filled: set[Fill] = field(default_factory=set)


class Destination(NamedTuple):
    """What a GraphDef is written for. By default it stands alone, with every weight in it."""

    held: Held | None = None  # of the session that it extends, which then reads weights from the model's files
    prefix: str = ""  # of every node's name
    device: str = ""
    upload_constants: bool = False  # large constants become variables, which are filled straight from the file
    seeded: Callable[[Operation], str] | None = None  # gives the name from which a random op without a seed gets one


class Upload(NamedTuple):
    """A large constant, to be fed to `placeholder` in a run of `store`."""

    placeholder: str
    store: str
    length: int
    tensor: Callable[[], RawTensor]


class Draft:
    def __init__(self, stored: TensorFlowModel, destination: Destination) -> None:
        self.stored, self.destination = stored, destination
        self.graph = protos.GraphDef()
        self.graph.versions.producer = stored.producer
        self.top = Writer(self.graph.node, Namer(destination.prefix), destination.device)
        held = destination.held or Held(self.top.namer)
        # A copy, which the session adopts only once TensorFlow has accepted the new nodes.
        self.held = Held(held.namer, dict(held.handles), dict(held.uploaded), held.filled)
        self.owners: dict[str, Operation] = {}  # the op behind each node
        self.placeholders: dict[Output, str] = {}
        self.uploads: list[Upload] = []
        self.inner_feeds: dict[Output, tuple[str, str]] = {}  # a variable, and the op that stores the feed in it
        self._repairs: dict[str, dict[str, None]] = {}  # what was repaired, and where

    def placeholder(self, output: Output, dtype: DType) -> str:
        """The node that takes the feed for an output."""
        if output not in self.placeholders:
            self.placeholders[output] = self._input(dtype, self.top.namer(output.op.name))
        return self.placeholders[output]

    def feed_inside(self, output: Output, value: str, dtype: DType, writer: Writer) -> str:
        """A fed value in a function. It gets there through a variable, so that no signature has to change."""
        if output not in self.inner_feeds:
            variable = self.top.namer.added("fed")
            self.inner_feeds[output] = (variable, self._store(variable, value, dtype))
        return self.read(self.inner_feeds[output][0], dtype, writer)

    def upload(self, op: Operation, tensor: protos.TensorProto, dtype: DType, length: int) -> str:
        """The variable that holds a large constant. Its bytes go from the file to TensorFlow once, in no GraphDef."""
        key = place(op)
        if key not in self.held.uploaded:
            variable = self.held.uploaded[key] = self.held.namer(op.name)
            source = self._input(dtype)
            raw = partial(_raw_tensor, tensor, self.stored.blobs)
            self.uploads.append(Upload(source, self._store(variable, source, dtype), length, raw))
        return self.held.uploaded[key]

    def read(
        self, variable: str, dtype: DType, writer: Writer, after: Sequence[str] = (), name: str | None = None
    ) -> str:
        """A read of a variable that `upload` or `feed_inside` made, from any function."""
        if writer is self.top and not after:
            return writer.add("ReadVariableOp", [variable], name=name, dtype=dtype)
        handle = writer.add("VarHandleOp", after, shared_name=variable, dtype=dtype, shape=UnknownShape)
        return writer.add("ReadVariableOp", [handle], name=name, dtype=dtype)

    def saved_values(self, saved: Sequence[Saved], types: list[DType], writer: Writer) -> list[str]:
        """Entries of the checkpoint: constants in a graph that stands alone, or else the outputs of a restore op."""
        checkpoint = self.stored.checkpoint
        assert checkpoint
        if self.destination.held is None:
            return [writer.constant(checkpoint.read(*each), dtype) for each, dtype in zip(saved, types, strict=True)]
        columns = (checkpoint.pattern, [each.key for each in saved], [each.part for each in saved])
        restore = writer.add("RestoreV2", [writer.constant(each, dtypes.STRING) for each in columns], dtypes=types)
        return [f"{restore}:{index}" for index in range(len(saved))]

    def handle(self, op: Operation, node: protos.NodeDef) -> str:
        """The session's one node for a resource, made from `node` if it is new. One node keeps it on one device."""
        if op not in self.held.handles:
            made = self.graph.node.add()
            made.CopyFrom(node)
            made.name, made.device = self.held.namer(op.name), device_for(op, self.top.device)
            self.share(op, made)
            self.held.handles[op] = made.name
        self.owners[self.held.handles[op]] = op
        return self.held.handles[op]

    def share(self, op: Operation, node: protos.NodeDef) -> None:
        """Set a resource's `shared_name`, as TensorFlow would otherwise name it after its node."""
        if node.op.startswith("Anonymous") and "HashTable" in node.op and self._is_loaded_once(op):
            node.op = node.op.removeprefix("Anonymous") + "V2"  # or each run would make a new, empty table
        definition = self.stored.registry.runnable[node.op]
        if any(attr.name == "shared_name" for attr in definition.attr):
            set_attrs(node, shared_name=SHARED + resource_key(op)[1])

    def repaired(self, what: str, where: str) -> None:
        self._repairs.setdefault(what, {})[where] = None

    def notes(self) -> list[str]:
        """What the user should know of how this graph differs from the model."""
        return [f"Repaired in memory: {what} ({some(places, 3)})." for what, places in self._repairs.items()]

    def _is_loaded_once(self, op: Operation) -> bool:
        """Whether a resource is an object of a TF2 SavedModel, and not created on each call of its function."""
        outermost = [op, *(graph.caller for graph in op.graph.lineage() if graph.caller)][-1]
        return self.stored.meta.has_objects and any(origin(value).op is op for value in outermost.outputs)

    def _input(self, dtype: DType, name: str | None = None) -> str:
        return self.top.add("Placeholder", name=name, dtype=dtype, shape=UnknownShape)

    def _store(self, variable: str, value: str, dtype: DType) -> str:
        self.top.add("VarHandleOp", name=variable, shared_name=variable, dtype=dtype, shape=UnknownShape)
        return self.top.add("AssignVariableOp", [variable, value], dtype=dtype)


def _raw_tensor(tensor: protos.TensorProto, blobs: Blobs) -> RawTensor:
    path, span = blobs.path, blobs.span(tensor)
    data = FileSpan(str(path), *span) if path and span else blobs.content(tensor)
    return RawTensor(tensor.dtype, tuple(dim.size for dim in tensor.tensor_shape.dim), data)


def device_for(op: Operation, chosen: str) -> str:
    """The device of the run, except that an op which the model pins to the CPU stays off a GPU.

    Authors pin what a GPU has no room for, or computes in another way. An op without a pin has that of its call.
    """
    task, is_gpu, _ = chosen.partition("/device:GPU:")
    if not is_gpu:
        return chosen
    while not op.device and op.graph.caller:
        op = op.graph.caller
    return f"{task}/device:CPU:0" if "cpu" in op.device.lower() and not is_foreign_pin(op.device) else chosen
