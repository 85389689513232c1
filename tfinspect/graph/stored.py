"""A model as its files store it, whatever its format. Each backend has a subclass."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tfinspect.base.errors import UsageError
from tfinspect.base.snapshot import Snapshot
from tfinspect.base.text import did_you_mean
from tfinspect.graph.order import dependency_order
from tfinspect.graph.ports import Metadata, Port, Ports, Signature, TensorSpec
from tfinspect.model import Body, Graph, Operation, Output, ShapeSource, split_name
from tfinspect.tensors.shapes import Shape, merged


class KerasCall(NamedTuple):
    """One call of a layer, as Keras made it in the export of a Keras file. Names are those within one function."""

    path: Sequence[
        str
    ]  # the layers that hold it, and then its own name: `dense@1` for a second call. The model has none
    kind: str  # its class
    depth: int  # how many segments of an op's name are its scope
    ops: Sequence[str]  # without those of the layers in it
    outputs: Sequence[str | int]  # in Keras's order. A number is an argument of the function


class StoredModel(ABC):
    """Nothing here runs the model or reads a weight. The defaults suit a format with one graph in one file."""

    kind: str  # how it is stored, such as "savedmodel" or "tflite"
    title: str  # the same for people: "TFLite model"
    graph: Graph  # built with `self.shapes` as its source of shapes
    is_conversion = True  # a converter wrote it, so its ops may be fused, renamed or quantized
    may_be_channels_first = False  # its images may be NCHW where the original's are NHWC

    encoding = "binary"
    producer = 0  # the version of the format
    producer_title = "graph version"
    shown_kind: str | None = None  # what the user gave, if it is read as another kind: "keras" or "tfjs"
    is_resizable = False  # an input takes another shape than its own, if the user gives one
    aliases: Mapping[str, str] = {}  # other names for the signature's keys
    tensorflow_version: str | None = None
    tags: Sequence[str] = ()
    tag_sets: Sequence[Sequence[str]] = ((),)  # of every MetaGraph in the file
    platforms: Sequence[str] = ()  # that its compiled parts were exported for
    signatures: Mapping[str, Signature] = {}
    tensor_names: Mapping[str, TensorSpec] = {}  # names that users know besides those of ops. They work as keys do
    assets: Mapping[Output, Path] = {}  # the outputs that a loader feeds with the paths of files
    checkpoint_name: str | None = None  # where the user has the variables' values
    keras_calls: Sequence[Sequence[KerasCall]] | None = None  # in the export of a Keras file: those of each trace
    is_traced = False  # TensorFlow 2 traced it from Python objects, so its scopes follow those

    def __init__(self, path: Path, source: Path | None, size: int, snapshot: Snapshot) -> None:
        """`source` is the user's own file, if `path` is in the cache. `snapshot` is from before `path` was read."""
        self.path, self.source, self.size, self.snapshot = path, source, size, snapshot
        self.infer: ShapeSource = lambda op: tuple(map(self.stored_shape, op.outputs))  # a backend puts its own here
        self.shapes: ShapeSource = lambda op: self.infer(op)
        self.asset_snapshot = Snapshot(())
        self._function_graphs: dict[str, Graph] = {}

    @property
    @abstractmethod
    def function_names(self) -> list[str]:
        """Of the functions or subgraphs that ops can call."""

    @abstractmethod
    def function_body(self, name: str) -> Body | None: ...

    @abstractmethod
    def listed_ports(self) -> Ports:
        """The inputs and outputs of a model without signatures: those that the file lists, or else guesses."""

    @property
    def parts(self) -> list[Path]:
        """The files and folders that make up the model, which no command may write over."""
        return [self.path.absolute(), *filter(None, [self.source])]

    def stored_shape(self, output: Output) -> Shape:
        """An output's shape as the file states it, without inference."""
        tensors = output.op.layout.tensors
        return tensors[output.index].shape if output.index < len(tensors) else None

    def op_counts(self) -> Counter[str]:
        """How many ops of each type the graph and its functions store. A function counts once, called or not."""
        return Counter(type for body in self._bodies for type in body.types if type != "_Arg")

    def is_registered(self, type: str) -> bool:
        """Whether the runtime knows an op type."""
        return type not in self._unregistered

    def is_function(self, type: str) -> bool:
        """Whether an op type is the name of one of the model's own functions."""
        return False

    def is_stateful(self, op: Operation) -> bool:
        """Whether an op may give another value, or have an effect, when it runs again on the same inputs."""
        return "Random" in op.role

    def comparable_attrs(self, op: Operation) -> Mapping[str, object]:
        """An op's attributes, with the defaults of those that the file leaves out."""
        return op.attrs

    def run_with(self, targets: Sequence[Output]) -> list[Operation]:
        """The ops that must run with some outputs although no edge says so."""
        return []

    def computing_ops(self) -> list[Operation]:
        """The top-level ops that compute results, as opposed to those that train, save or initialise."""
        return [op for op in dependency_order(self.graph.operations) if op.num_inputs and op.num_outputs]

    def metadata_of(self, port: Output) -> Metadata | None:
        return None

    def facts(self) -> Mapping[str, object]:
        """What `info` adds for this format."""
        return {}

    def initial_values(self, ops: Iterable[Operation]) -> list[Operation]:
        """The constants that fill the variables among some ops, in a format that has no checkpoint."""
        return []

    def why_closed(self, op: Operation) -> str | None:
        """A sentence with the next step, if the op holds others that cannot be listed."""
        return None

    def function_graph(self, name: str) -> Graph:
        """One function as stored, apart from any call."""
        if name not in self._function_graphs:
            body = self.function_body(name)
            if body is None:
                near = did_you_mean(name, self.function_names)
                raise UsageError(f"The model has no function '{name}'.{near or ' The functions command lists them.'}")
            self._function_graphs[name] = Graph(body, self.shapes)
        return self._function_graphs[name]

    def output(self, name: str) -> Output | None:
        """The top-level output that the file names somewhere, if it has the op."""
        op_name, index = split_name(name)
        op = self.graph.find(op_name)
        return Output(op, index or 0) if op else None

    def owns(self, output: Output) -> bool:
        """Whether an output is this model's, or that of an expression over it."""
        return output.op.graph.shapes is self.shapes

    def ports(self, key: str | None) -> Ports:
        """A signature's ports, each with its shapes in the signature and in the graph merged."""
        if key is None:
            return self._all_ports

        def port(key: str, spec: TensorSpec) -> Port:
            output, (name, index) = self.output(spec.name), split_name(spec.name)
            dtype = spec.dtype or (output.dtype if output else None)
            own = self.stored_shape(output) if output else None
            is_placeholder = output is not None and output.op.type.startswith("Placeholder")
            shape = merged(own, spec.shape) if is_placeholder else merged(spec.shape, own)
            return Port(
                key,
                f"{name}:{index or 0}",
                dtype and dtype.base,
                shape,
                output,
                None,
                self.metadata_of(output) if output else None,
            )

        signature = self.signatures[key]
        return Ports(key, *([port(*each) for each in side.items()] for side in (signature.inputs, signature.outputs)))

    def every_output(self) -> list[Output]:
        """The outputs of all signatures, or else the listed ones."""
        return [port.output for port in self._all_ports.outputs if port.output]

    def unkeyed_ports(self, inputs: Mapping[Output, str], outputs: Mapping[Output, str]) -> Ports:
        """Ports that no signature names. The arguments map each to the reason why it counts as a port."""
        sides = (
            [
                Port(None, o.name, o.dtype and o.dtype.base, self.stored_shape(o), o, why, self.metadata_of(o))
                for o, why in side.items()
            ]
            for side in (inputs, outputs)
        )
        return Ports(None, *sides)

    @cached_property
    def _all_ports(self) -> Ports:
        """Those of all signatures together, or else the listed ones."""
        inputs: dict[Output, str] = {}
        outputs: dict[Output, str] = {}
        for ports in map(self.ports, self.signatures):
            for side, found, word in ((ports.inputs, inputs, "input"), (ports.outputs, outputs, "output")):
                for port in side:
                    if port.output:
                        found.setdefault(port.output, f"{word} '{port.key}' of signature '{ports.signature}'")
        return self.unkeyed_ports(inputs, outputs) if outputs else self.listed_ports()

    @cached_property
    def _bodies(self) -> list[Body]:
        return [self.graph.body, *filter(None, map(self.function_body, self.function_names))]

    @cached_property
    def _unregistered(self) -> set[str]:
        pairs = (pair for body in self._bodies for pair in zip(body.types, body.layouts, strict=True))
        return {type for type, layout in pairs if not layout.registered}


def unique_names(wanted: Iterable[tuple[str, int]]) -> list[str]:
    """A unique name for each op, from its preferred name and its number of outputs. Earlier ops have priority.

    A tensor's name may end in `:1`, so no op may have the name of another's output either.
    """
    names, taken = [], set[str]()
    repeats: Counter[str] = Counter()
    for stem, outputs in wanted:
        name = stem
        while not taken.isdisjoint(claims := [name, *(f"{name}:{index}" for index in range(outputs))]):
            repeats[stem] += 1
            name = f"{stem}@{repeats[stem]}"
        taken.update(claims)
        names.append(name)
    return names
