"""A TFLite file as a `StoredModel`. What only TensorFlow's files have, such as a saver or assets, is empty."""

from collections import Counter
from functools import cached_property
from pathlib import Path

from tfinspect.errors import ReadError
from tfinspect.formats.content import content_of
from tfinspect.formats.definitions import protos
from tfinspect.formats.reader import ModelFile
from tfinspect.formats.snapshot import Snapshot
from tfinspect.formats.tensorflow.blobs import Blobs
from tfinspect.formats.tensorflow.meta_graph import MetaGraph
from tfinspect.formats.tensorflow.signature_defs import Signature, TensorSpec
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.formats.tflite.bodies import VARIABLE, LiteBody, node_of
from tfinspect.formats.tflite.flatbuffer import CorruptError, PastEndError
from tfinspect.formats.tflite.parsing import parse
from tfinspect.formats.tflite.records import Contents
from tfinspect.formats.tflite.subgraphs import Subgraphs
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.shapes import Shape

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
    empty = MetaGraph(protos.GraphDef())
    return LiteModel(ModelFile(path, "tflite", "binary", [empty], Blobs(b""), len(data), snapshot, source), contents)


def _stored_shapes(_: StoredModel, op: Operation) -> tuple[Shape, ...]:
    return tuple(tensor.shape for tensor in op.layout.tensors)


class LiteModel(StoredModel):
    def __init__(self, file: ModelFile, contents: Contents) -> None:
        super().__init__(file, file.meta_graphs[0], None, (), _stored_shapes)
        self.producer = contents.version
        self.subgraphs = Subgraphs(contents, file.path.absolute(), file.snapshot)
        self._top = LiteBody(self.subgraphs, self.subgraphs.entries)
        self.graph = Graph(self._top, self.shapes)
        self.signatures = {
            each.key: Signature(
                each.key, "", self._specs(each.subgraph, each.inputs), self._specs(each.subgraph, each.outputs)
            )
            for each in sorted(contents.signatures, key=lambda each: each.key)
        }

    @property
    def function_names(self) -> list[str]:
        return list(self.subgraphs.functions)

    def function_body(self, name: str) -> LiteBody | None:
        return self.subgraphs.body(name)

    def op_counts(self) -> Counter[str]:
        return Counter(type for body in self._bodies for type in body.types if type != "_Arg")

    def is_registered(self, type: str) -> bool:
        return type not in self._unregistered

    @property
    def declared_ports(self) -> tuple[list[Output], list[Output]]:
        main = self.subgraphs.stored[0]
        inputs, outputs = ([self.tensor(0, index) for index in side] for side in (main.inputs, main.outputs))
        return list(filter(None, inputs)), list(filter(None, outputs))

    def tensor(self, subgraph: int, index: int) -> Output | None:
        """A tensor of a subgraph that a user can call. None if nothing gives it a value."""
        edge = self._top.edges.get((subgraph, index))
        return Output(self.graph.operations[edge[0]], edge[1]) if edge else None

    @cached_property
    def is_stateful(self) -> bool:
        return not STATEFUL.isdisjoint(self.op_counts())

    def run_with(self, targets: list[Output]) -> list[Operation]:
        """What runs besides the ops that `targets` read: in a model with state, the whole of their subgraphs."""
        if not self.is_stateful:
            return []
        computed = [each.op for each in targets if each.op.exists and each.op.type not in ("Const", VARIABLE)]
        numbers = {node_of(outermost(op)).subgraph for op in computed}
        return [op for op in self.graph.operations if node_of(op).subgraph in numbers and node_of(op).operator]

    @cached_property
    def _bodies(self) -> list[LiteBody]:
        return [self._top, *filter(None, map(self.subgraphs.body, self.function_names))]

    @cached_property
    def _unregistered(self) -> set[str]:
        return {op.type for each in self.subgraphs.stored for op in each.operators if not op.registered}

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
