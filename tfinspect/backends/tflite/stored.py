"""A TFLite file as a `StoredModel`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from tfinspect.backends.tflite.bodies import VARIABLE, LiteBody, Subgraphs, node_of
from tfinspect.backends.tflite.flatbuffer import CorruptError, PastEndError
from tfinspect.backends.tflite.parsing import Contents, parse
from tfinspect.base.errors import ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.formats.content import content_of
from tfinspect.graph.ports import Metadata, Ports, Signature, TensorSpec
from tfinspect.graph.resources import Key, resource_key
from tfinspect.graph.stored import StoredModel
from tfinspect.model import Graph, Operation, Output

_AGAIN = "Fetch it again, or convert the model again."
# Ops whose effect lasts from one run to the next, and that no edge ties to their readers.
STATEFUL = frozenset(("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "HASHTABLE", "HASHTABLE_IMPORT"))


def read(path: Path, source: Path | None) -> "LiteModel":
    """`source` is the archive that held the file, if one did."""
    snapshot = Snapshot([path])
    data, _ = content_of(path)
    try:
        contents = parse(data)
    except PastEndError as error:
        raise ReadError(
            f"{path} is a truncated or corrupt TFLite file: it ends at byte {len(data):,}, "
            f"and refers to byte {error.args[0]:,}. {_AGAIN}"
        ) from None
    except CorruptError as error:
        raise ReadError(f"{path} is a corrupt TFLite file: {error}. {_AGAIN}") from None
    snapshot.verify()
    return LiteModel(path, source, len(data), snapshot, contents)


class LiteModel(StoredModel):
    kind, title, producer_title = "tflite", "TFLite model", "schema version"
    is_resizable = True

    def __init__(self, path: Path, source: Path | None, size: int, snapshot: Snapshot, contents: Contents) -> None:
        super().__init__(path, source, size, snapshot)
        self.producer, self._entries = contents.version, contents.metadata
        self.subgraphs = Subgraphs(contents, path.absolute(), snapshot)
        self._top = LiteBody(self.subgraphs, self.subgraphs.entries)
        self.graph = Graph(self._top, self.shapes)
        self.signatures = {
            key: Signature(key, "", self._specs(subgraph, inputs), self._specs(subgraph, outputs))
            for key, subgraph, inputs, outputs in sorted(contents.signatures, key=lambda each: each.key)
        }

    @property
    def function_names(self) -> list[str]:
        return list(self.subgraphs.functions)

    def function_body(self, name: str) -> LiteBody | None:
        return self.subgraphs.body(name)

    def listed_ports(self) -> Ports:
        main = self.subgraphs.stored[0]
        sides = (filter(None, (self.tensor(0, index) for index in side)) for side in (main.inputs, main.outputs))
        return self.unkeyed_ports(*(dict.fromkeys(side, "the file lists it") for side in sides))

    def is_stateful(self, op: Operation) -> bool:
        return op.type in STATEFUL or op.type == VARIABLE or op.role.startswith(("Random", "Multinomial"))

    def tensor(self, subgraph: int, index: int) -> Output | None:
        """A tensor of a subgraph that a user can call. None if no op writes it."""
        edge = self._top.edges.get((subgraph, index))
        return Output(self.graph.operations[edge[0]], edge[1]) if edge else None

    @cached_property
    def has_resources(self) -> bool:
        return not STATEFUL.isdisjoint(self.op_counts())

    @cached_property
    def has_state(self) -> bool:
        """Whether one interpreter must run the whole file each time. Variable tensors hold the state of fused RNNs."""
        return self.has_resources or (VARIABLE in self.op_counts() and not self._unregistered)

    def metadata_of(self, port: Output) -> Metadata | None:
        return self._metadata.get(port) if "TFLITE_METADATA" in self._entries else None

    def facts(self) -> Mapping[str, object]:
        from tfinspect.backends.tflite import metadata

        version = self._entry("min_runtime_version").rstrip(b"\0").decode(errors="replace")
        return {"min_runtime_version": version or None, "packed_files": metadata.packed_files(self.subgraphs.path)}

    def initial_values(self, ops: Iterable[Operation]) -> list[Operation]:
        keys = [resource_key(op) for op in ops if op.type == "VAR_HANDLE"]
        return [self._initial[key] for key in dict.fromkeys(keys) if key in self._initial]

    @cached_property
    def _initial(self) -> dict[Key, Operation]:
        setting = (op for call in self.graph.operations if call.type == "CALL_ONCE" for op in call.bodies[0].operations)
        return {
            resource_key(op.input(0).op): op.input(1).op
            for op in setting
            if op.type == "ASSIGN_VARIABLE" and op.num_inputs == 2
        }

    @cached_property
    def _metadata(self) -> dict[Output | None, Metadata]:
        from tfinspect.backends.tflite import metadata

        main, sides = self.subgraphs.stored[0], metadata.of_ports(self._entry("TFLITE_METADATA"), self.subgraphs.path)
        pairs = (
            zip(indices, side, strict=False) for indices, side in zip((main.inputs, main.outputs), sides, strict=True)
        )
        return {self.tensor(0, index): each for side in pairs for index, each in side}

    def _entry(self, name: str) -> bytes:
        offset, length = self._entries.get(name, (0, 0))
        with self.snapshot.reading(), open(self.subgraphs.path, "rb") as file:
            file.seek(offset)
            return file.read(length)

    def run_with(self, targets: Sequence[Output]) -> list[Operation]:
        """What runs besides the ops that `targets` read: in a model with state, the whole of their subgraphs."""
        if not self.has_state:
            return []
        computed = [each.op for each in targets if each.op.exists and each.op.type not in ("Const", VARIABLE)]
        numbers = {node_of(outermost(op)).subgraph for op in computed}
        return [op for op in self.graph.operations if node_of(op).subgraph in numbers and node_of(op).operator]

    def _specs(self, subgraph: int, indices: dict[str, int]) -> dict[str, TensorSpec]:
        specs = {}
        for key, index in sorted(indices.items()):
            output, tensor = self.tensor(subgraph, index), self.subgraphs.stored[subgraph].tensors[index]
            name = output.name if output else f"unwritten_tensor_{index}"
            specs[key] = TensorSpec(name, tensor.dtype, tensor.stored.shape)
        return specs


def outermost(op: Operation) -> Operation:
    """The top-level op that is, or that holds, an op."""
    while op.graph.caller:
        op = op.graph.caller
    return op
