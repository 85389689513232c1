"""Graphs, Operations and Outputs: read-only, and free of protobuf and TensorFlow."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from tfinspect.base import limits
from tfinspect.base.errors import LimitError, OutOfRangeError, UsageError
from tfinspect.base.text import count, printable, some
from tfinspect.base.viewable import Records, viewable
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.tensors.quantization import Quantization
from tfinspect.tensors.shapes import Shape

Attributes = Mapping[str, Any]  # each op type has attributes of its own types
Edge = tuple[int, int]  # an op's position in its body, and an output or input index


class BodyKind(str, Enum):
    """How an op uses a function."""

    ROOT = ""  # no op does: it is the top-level graph, or a function taken by itself
    CALL = "call"
    LOOP = "loop"
    BRANCH = "branch"
    OTHER = "other"  # the op runs it in a way of its own, as tf.data does


class StoredTensor(NamedTuple):
    """A tensor's entry in a file that lists its tensors, as TFLite and ONNX files do."""

    number: int | None  # its index in its subgraph, if tensors have one
    name: str
    shape: Shape
    quantization: Quantization | None
    has_other_scheme: bool = False  # it is quantized by blocks, or in a custom way


class Layout(NamedTuple):
    """What an op's definition and attributes say about its inputs and outputs."""

    input_types: tuple[DType | None, ...]
    output_types: tuple[DType | None, ...]
    input_lists: Mapping[str, int]
    output_lists: Mapping[str, int]
    registered: bool
    tensors: tuple[StoredTensor, ...] = ()  # one for each output, or none


class Call(NamedTuple):
    """One use of a library function by an op."""

    kind: BodyKind
    role: str  # the name segment that it adds; empty for a plain call
    function: str
    attr: str  # the attribute that names it; empty when the op's type does
    body: Callable[[], Body | None]
    runs_all: bool = False  # it runs all of the body's `effects`, even those that the function does not wait for


class Wiring(NamedTuple):
    """A body's edges. Positions past its last op stand for the names in `absent`."""

    inputs: Sequence[tuple[Edge, ...]]
    controls: Mapping[int, tuple[int, ...]]
    results: Sequence[Edge]
    control_results: Sequence[int]
    absent: Sequence[str]


class Body(Protocol):
    """A graph or function as stored, with one list per property of its ops. Every call of a function shares one.

    A class that derives from it gets the defaults, which suit a format without devices or StableHLO modules.
    """

    function: str | None
    names: list[str]
    types: list[str]
    roles: list[str]  # see `Operation.role`
    num_args: int
    in_module: bool = False  # it is part of a StableHLO module, which runs only as a whole

    @property
    def wiring(self) -> Wiring: ...
    @property
    def layouts(self) -> Sequence[Layout]: ...
    @property
    def calls(self) -> Mapping[int, tuple[Call, ...]]: ...
    @property
    def effects(self) -> Sequence[int]: ...
    @property
    def result_types(self) -> list[DType | None]: ...
    def expanded_size(self) -> int: ...
    def whole_node(self, position: int) -> object: ...
    def attrs(self, position: int) -> Attributes: ...

    def device(self, position: int) -> str:
        return ""

    def text(self) -> str | None:
        return None


class ShapeSource(Protocol):
    """Where the outputs of one model get their shapes."""

    def __call__(self, op: Operation, /) -> tuple[Shape, ...]: ...


class Constant(ABC):
    """A tensor attribute. Its dtype and shape are known before `numpy()` reads its values."""

    dtype: DType | None
    shape: Shape

    @abstractmethod
    def numpy(self) -> Array: ...

    def pieces(self, repeated: bool = True) -> Iterator[Array]:
        """The values in arrays of a bounded size. Without `repeated`, one that fills the shape may come only once."""
        yield self.numpy()

    def is_stored_like(self, other: Constant) -> bool:
        """A quick test that reads no weights. If it holds the values are equal; if not, they still may be."""
        return False

    def strings(self) -> list[bytes]:
        """The elements of a string constant, flat."""
        return list(self.numpy().flat)

    def __repr__(self) -> str:
        return f"<Constant {self.dtype} {self.shape}>"


class FunctionRef(NamedTuple):
    """A function attribute."""

    name: str
    attrs: Attributes


def split_name(name: str) -> tuple[str, int | None]:
    """An op's name and the output index after it, if there is one."""
    head, colon, tail = name.rpartition(":")
    return (head, int(tail)) if colon and tail.isascii() and tail.isdigit() and len(tail) < 10 else (name, None)


class Consumer(NamedTuple):
    """An op that reads an output, and the input index at which it does."""

    op: Operation
    index: int  # type: ignore[assignment]


class Output:
    """One output of an op. Two are equal when their op and index are."""

    __slots__ = ("index", "op")

    def __init__(self, op: Operation, index: int) -> None:
        self.op, self.index = op, index

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.index}"

    @property
    def exists(self) -> bool:
        """False for the output that a dangling edge names."""
        return self.index < len(self.op.layout.output_types)

    @property
    def dtype(self) -> DType | None:
        types = self.op.layout.output_types
        return types[self.index] if self.index < len(types) else None

    @property
    def shape(self) -> Shape:
        """None, () or a tuple with None for unknown dimensions. The backend infers it on first use."""
        shapes = self.op.output_shapes
        return shapes[self.index] if self.index < len(shapes) else None

    @property
    def tensor(self) -> int | None:
        """In a TFLite model, its index among the tensors of its subgraph."""
        return self._stored.number if self._stored else None

    @property
    def quantization(self) -> Quantization | None:
        """How its integers stand for real numbers, if the file says."""
        return self._stored.quantization if self._stored else None

    @property
    def stored_name(self) -> str:
        """Its tensor's name, if the file lists tensors. TFLite joins those of fused ops with `;`. Otherwise `name`."""
        return self._stored.name if self._stored else self.name

    @property
    def _stored(self) -> StoredTensor | None:
        tensors = self.op.layout.tensors
        return tensors[self.index] if self.index < len(tensors) else None

    @property
    def consumers(self) -> tuple[Consumer, ...]:
        graph = self.op.graph
        return tuple([Consumer(graph.at(p), slot) for p, slot in graph.readers.get((self.op.position, self.index), ())])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Output) and self.op is other.op and self.index == other.index

    def __hash__(self) -> int:
        return id(self.op) // 16 + self.index * 1_000_003

    def __repr__(self) -> str:
        return f"<Output {self.name!r} {self.dtype}>"


_NO_LAYOUT = Layout((), (), {}, {}, False)


@viewable
class Operation:
    """One op. Its inputs, consumers and control edges are those of the graph that it is stored in.

    `role` is the TensorFlow op type that does the same job, such as `Conv2D` for TFLite's `CONV_2D`. Code that serves
    every runtime uses it instead of `type`.
    """

    __slots__ = ("graph", "name", "position", "role", "type")

    def __init__(self, graph: Graph, position: int, name: str, type: str = "", role: str = "") -> None:
        self.graph, self.position = graph, position
        self.name, self.type, self.role = name, type, role

    @property
    def exists(self) -> bool:
        """False for the op that a dangling edge names."""
        return self.position >= 0

    @property
    def node(self) -> object:
        """A copy of the op as its file stores it: for TensorFlow, a NodeDef with its tensors in full."""
        return self.graph.body.whole_node(self.position)

    @property
    def layout(self) -> Layout:
        return self.graph.layouts[self.position] if self.position >= 0 else _NO_LAYOUT

    @property
    def registered(self) -> bool:
        return self.layout.registered

    @property
    def device(self) -> str:
        return self.graph.body.device(self.position) if self.exists else ""

    @property
    def attrs(self) -> Attributes:
        return self.graph.body.attrs(self.position) if self.exists else {}

    @property
    def inputs(self) -> tuple[Output, ...]:
        if self.position < 0:
            return ()
        graph = self.graph
        return tuple([Output(graph.at(p), index) for p, index in graph.wiring.inputs[self.position]])

    @property
    def num_inputs(self) -> int:
        return len(self.graph.wiring.inputs[self.position]) if self.exists else 0

    def input(self, index: int) -> Output:
        position, output = self.graph.wiring.inputs[self.position][self._checked(index, self.num_inputs, "input")]
        return Output(self.graph.at(position), output)

    def input_type(self, index: int) -> DType | None:
        """The dtype that the op expects there, or failing that the dtype that it gets."""
        given, expected = self.input(index), self.layout.input_types
        return (expected[index] if index < len(expected) else None) or given.dtype

    def input_list_length(self, name: str) -> int:
        return self._length(self.layout.input_lists, name, "input")

    @property
    def outputs(self) -> tuple[Output, ...]:
        return tuple([Output(self, index) for index in range(len(self.layout.output_types))])

    @property
    def num_outputs(self) -> int:
        return len(self.layout.output_types)

    def output(self, index: int) -> Output:
        return Output(self, self._checked(index, self.num_outputs, "output"))

    __getitem__ = output

    def output_type(self, index: int) -> DType | None:
        return self.output(index).dtype

    @property
    def output_shapes(self) -> tuple[Shape, ...]:
        """The shape of each output. The backend infers them on first use."""
        return self.graph.shapes(self)

    def output_list_length(self, name: str) -> int:
        return self._length(self.layout.output_lists, name, "output")

    def output_list(self, start: int, length: int) -> tuple[Output, ...]:
        if length < 0:
            raise OutOfRangeError(f"A list of outputs cannot have length {length}. Use 0 to {self.num_outputs}.")
        return tuple(self.output(index) for index in range(start, start + length))

    @property
    def control_inputs(self) -> tuple[Operation, ...]:
        positions = self.graph.wiring.controls.get(self.position)
        return tuple(map(self.graph.at, positions)) if positions else ()

    @property
    def control_outputs(self) -> tuple[Operation, ...]:
        positions = self.graph.followers.get(self.position)
        return tuple(map(self.graph.at, positions)) if positions else ()

    @property
    def calls(self) -> tuple[Call, ...]:
        return self.graph.calls.get(self.position, ())

    @property
    def bodies(self) -> tuple[Graph, ...]:
        """The functions that it calls, opened under its name. A missing or recursive one stays closed."""
        return self.graph.open(self) if self.position in self.graph.calls else ()

    @property
    def module_text(self) -> str | None:
        """The StableHLO of an `XlaCallModule`, as text. None for any other op, and if the module stays closed."""
        return self.bodies[0].body.text() if self.bodies and not self.graph.body.in_module else None

    def _checked(self, index: int, total: int, noun: str) -> int:
        if isinstance(index, int) and 0 <= index < total:
            return index
        choices = {0: "", 1: " Use 0."}.get(total, f" Use 0 to {total - 1}.")
        raise OutOfRangeError(f"{self.name} has {count(total, noun)}, so there is no {noun} {index}.{choices}")

    def _length(self, lists: Mapping[str, int], name: str, noun: str) -> int:
        if name not in lists:
            raise UsageError(f"{self.name} has no {noun} list '{name}'. Its lists: {some(lists, 20) or 'none'}.")
        return lists[name]

    def __repr__(self) -> str:
        return f"<Operation {self.name!r} {printable(self.type)}>"


class OperationList(Records[Operation]):
    """The ops that `ls` lists."""


class Graph:
    """A stored graph, or one call's view of a function. The views under one root share its names."""

    def __init__(
        self,
        body: Body,
        shapes: ShapeSource,
        caller: Operation | None = None,
        call: Call | None = None,
        *,
        prefix: str = "",
        outside: Mapping[str, Operation] | None = None,
    ) -> None:
        """`outside` holds the ops of other graphs that this one reads by name."""
        self.body, self.caller, self.call, self.prefix = body, caller, call, prefix
        self.root: Graph = caller.graph.root if caller else self
        self.shapes = shapes
        self._outside = outside or {}
        self._opened: dict[int, tuple[Graph, ...]] = {}
        names = [prefix + name for name in body.names] if prefix else body.names
        columns = zip(names, body.types, body.roles, strict=True)
        self.operations = [Operation(self, position, *each) for position, each in enumerate(columns)]
        if caller:
            self._claim_names()

    @cached_property
    def by_name(self) -> dict[str, Operation]:
        """On a root: its ops and those of every body opened so far. Of two ops with one name, the first."""
        return {op.name: op for op in reversed(self.operations)}

    @cached_property
    def wiring(self) -> Wiring:
        return self.body.wiring

    @cached_property
    def layouts(self) -> Sequence[Layout]:
        return self.body.layouts

    @cached_property
    def calls(self) -> Mapping[int, tuple[Call, ...]]:
        return self.body.calls

    @cached_property
    def at(self) -> Callable[[int], Operation]:
        """The op at a position in `wiring`."""
        absent = [self._outside.get(n) or Operation(self, -1, self.prefix + n) for n in self.wiring.absent]
        return (self.operations + absent).__getitem__

    @cached_property
    def readers(self) -> Mapping[Edge, list[Edge]]:
        found: dict[Edge, list[Edge]] = {}
        for position, edges in enumerate(self.wiring.inputs):
            for slot, edge in enumerate(edges):
                found.setdefault(edge, []).append((position, slot))
        return found

    @cached_property
    def followers(self) -> Mapping[int, list[int]]:
        found: dict[int, list[int]] = {}
        for position, sources in self.wiring.controls.items():
            for source in sources:
                found.setdefault(source, []).append(position)
        return found

    @property
    def kind(self) -> BodyKind:
        return self.call.kind if self.call else BodyKind.ROOT

    @property
    def args(self) -> list[Operation]:
        return self.operations[: self.body.num_args]

    @cached_property
    def results(self) -> tuple[Output, ...]:
        return tuple(Output(self.at(position), index) for position, index in self.wiring.results)

    @cached_property
    def control_results(self) -> tuple[Operation, ...]:
        """The ops that a call must run, whichever results are read."""
        loose = self.body.effects if self.call and self.call.runs_all else ()
        return tuple(map(self.at, dict.fromkeys([*self.wiring.control_results, *loose])))

    def lineage(self) -> Iterator[Graph]:
        """This graph, the one that holds its caller, and so on out to the root."""
        graph: Graph | None = self
        while graph:
            yield graph
            graph = graph.caller.graph if graph.caller else None

    def expanded(self) -> list[Operation]:
        """Every op in stored order, with each body after its call."""
        if not self.calls:
            return self.operations
        found = []
        for op in self.operations:
            found.append(op)
            for inner in op.bodies:
                found += inner.expanded()
        return found

    def find(self, name: str) -> Operation | None:
        """The op with exactly this name, opening only the calls on the way to it."""
        names = self.root.by_name
        if name not in names:
            self._open_prefixes(name)
        return names.get(name)

    def open(self, op: Operation) -> tuple[Graph, ...]:
        if op.position not in self._opened:
            if self.root.body.expanded_size() - len(self.root.operations) > limits.EXPANDED_OPS:
                raise _too_many_ops()
            self._open_prefixes(op.name)  # so that a name clash resolves the same way, whatever was opened first
            active = [graph.body.function for graph in self.lineage()]
            if len(active) > limits.CALL_DEPTH + 1:
                raise _too_deep()
            self._opened[op.position] = tuple(
                Graph(body, self.shapes, op, call, prefix=f"{op.name}/{call.role}/" if call.role else f"{op.name}/")
                for call in op.calls
                if call.function not in active and (body := call.body())
            )
        return self._opened[op.position]

    def _open_prefixes(self, name: str) -> None:
        end = name.find("/")
        while end >= 0:
            if (op := self.root.by_name.get(name[:end])) and op.calls:
                op.graph.open(op)
            end = name.find("/", end + 1)

    def _claim_names(self) -> None:
        names = self.root.by_name
        for op in self.operations:
            wanted, number = op.name, 0
            while names.setdefault(op.name, op) is not op:
                number += 1
                op.name = f"{wanted}@{number}"
        if len(names) - len(self.root.operations) > limits.EXPANDED_OPS:
            raise _too_many_ops()


_CLOSED = "Look at it with calls closed: ls --raw --all, ls --function NAME, or functions."


def expanded_size(body: Body, known: dict[Body, int], active: tuple[str | None, ...] = ()) -> int:
    """How many ops a body has with its calls opened. It opens none, and a recursive call counts as closed."""
    if body not in known:
        if len(active) > limits.CALL_DEPTH:
            raise _too_deep()
        active += (body.function,)
        inner = [call.body() for calls in body.calls.values() for call in calls if call.function not in active]
        known[body] = len(body.names) + sum(expanded_size(each, known, active) for each in inner if each)
    return known[body]


def _too_many_ops() -> LimitError:
    return LimitError(f"The model's calls expand to more than {limits.EXPANDED_OPS:,} ops, the limit. {_CLOSED}")


def _too_deep() -> LimitError:
    return LimitError(f"The model's calls nest more than {limits.CALL_DEPTH} deep, the limit. {_CLOSED}")
