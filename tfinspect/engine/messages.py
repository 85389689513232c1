"""What passes between the engine and its parent: plain values, and one class for each thing that can be asked."""

from collections.abc import Mapping, Sequence
from pickle import PickleBuffer
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

if TYPE_CHECKING:
    from tfinspect.engine.worker.serve import Worker

Reply_co = TypeVar("Reply_co", covariant=True)

Shape = tuple[int | None, ...] | None


LOCAL = "/job:localhost/replica:0/task:0/device:"  # how the name of each device on this machine starts


class FileSpan(NamedTuple):
    path: str
    offset: int
    length: int

    def read(self) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            return file.read(self.length)


class RawTensor(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    data: bytes | bytearray | PickleBuffer | list[bytes] | FileSpan  # a list holds strings. A buffer arrives as bytes


class Device(NamedTuple):
    """A processor that TensorFlow offers. Its memory is in bytes."""

    name: str
    type: str
    memory: int

    @property
    def short_name(self) -> str:
        return self.name.removeprefix(LOCAL)


class ShapeStep(NamedTuple):
    """One op for shape inference. Its outputs take the next free slots, and later steps read them by number."""

    type: bytes  # empty for a source that has nothing but its hints
    attrs: tuple[tuple[bytes, bytes], ...]  # names and serialized AttrValues
    inputs: tuple[int | tuple[int, ...], ...]  # a slot, or a list of slots, for each argument
    dtypes: tuple[int, ...]
    hints: tuple[Shape, ...] = ()  # what the file says of each output
    opaque: bool = False  # infer its shapes, but let no later step compute its values


class Inferred(NamedTuple):
    shapes: list[Shape]  # by slot
    failures: dict[int, str]  # by step: why TensorFlow rejected it
    contradicted: dict[int, Shape]  # by slot: the hint that inference disagrees with


class Message(Protocol[Reply_co]):
    """A question for the engine. `answer` runs in the engine's process, and its type is that of the reply."""

    def answer(self, worker: "Worker") -> Reply_co: ...


class AskVersion(NamedTuple):
    def answer(self, worker: "Worker") -> str:
        return str(worker.api.Version().decode())


class LoadOps(NamedTuple):
    """Load a library of custom ops. The reply is its serialized OpList."""

    path: str

    def answer(self, worker: "Worker") -> bytes:
        return worker.load_ops(self.path)


class AllowTf32(NamedTuple):
    """See `worker.capi.Api.allow_tf32`."""

    allowed: bool

    def answer(self, worker: "Worker") -> bool | None:
        return worker.api.allow_tf32(self.allowed)


class InferWhole(NamedTuple):
    """The output shapes of each named op, from one import of a GraphDef. Any bad op fails it all."""

    graph_def: bytes
    names: Sequence[str]

    def answer(self, worker: "Worker") -> list[tuple[Shape, ...]]:
        from tfinspect.engine.worker.infer import infer_whole

        worker.load_shipped_ops(self.graph_def)
        return infer_whole(worker.api, *self)


class InferSteps(NamedTuple):
    """Infer op by op. See `worker.infer.infer_steps`."""

    header: bytes
    steps: Sequence[ShapeStep]
    loops: Mapping[int, tuple[int, int]]

    def answer(self, worker: "Worker") -> Inferred:
        from tfinspect.engine.worker.infer import infer_steps

        worker.load_shipped_ops(b" ".join({step.type for step in self.steps}))
        return infer_steps(worker.api, *self)


class OpenSession(NamedTuple):
    session: int  # the number by which later messages name it
    config: bytes
    target: str

    def answer(self, worker: "Worker") -> None:
        worker.open_session(*self)


class CloseSession(NamedTuple):
    session: int

    def answer(self, worker: "Worker") -> None:
        worker.sessions.pop(self.session).close()


class ListDevices(NamedTuple):
    session: int

    def answer(self, worker: "Worker") -> list[Device]:
        return worker.sessions[self.session].devices()


class ExtendGraph(NamedTuple):
    session: int
    graph_def: bytes | FileSpan

    def answer(self, worker: "Worker") -> None:
        graph_def = self.graph_def.read() if isinstance(self.graph_def, FileSpan) else self.graph_def
        worker.load_shipped_ops(graph_def)
        worker.sessions[self.session].extend(graph_def)


class RunGraph(NamedTuple):
    """The reply is the fetched values, the serialized RunMetadata, and the seconds that TensorFlow took."""

    session: int
    feeds: dict[str, RawTensor]
    fetches: Sequence[str]
    targets: Sequence[str]
    options: bytes

    def answer(self, worker: "Worker") -> tuple[list[RawTensor], bytes, float]:
        return worker.sessions[self.session].run(self.feeds, self.fetches, self.targets, self.options)
