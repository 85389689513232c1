"""One MetaGraph of a file, with its signatures, saver and assets. A bare GraphDef has none of these."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from tfinspect.errors import UsageError
from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.definitions import protos
from tfinspect.formats.definitions.registry import Registry
from tfinspect.formats.tensorflow.bodies import GraphBody, split_name
from tfinspect.formats.tensorflow.graph_file import GraphFile
from tfinspect.formats.tensorflow.library import Library
from tfinspect.formats.tensorflow.signature_defs import read_signatures
from tfinspect.model import Graph, Operation, Output, ShapeSource
from tfinspect.tensors.shapes import Shape
from tfinspect.text import did_you_mean


def meta_graphs(file: GraphFile) -> list[Any]:
    if file.kind == "savedmodel":
        return list(file.message.meta_graphs)
    return [file.message if file.kind == "metagraph" else protos.MetaGraphDef()]


class StoredModel:
    def __init__(
        self,
        path: Path,
        file: GraphFile,
        meta: Any,
        checkpoint: Checkpoint | None,
        loaded_ops: Sequence[bytes],
        infer: Callable[["StoredModel", Operation], tuple[Shape, ...]],
    ) -> None:
        self.shapes: ShapeSource = partial(infer, self)
        self.path, self.file, self.meta, self.checkpoint = path, file, meta, checkpoint
        self.kind, self.encoding, self.blobs = file.kind, file.encoding, file.blobs
        self.folder = path.absolute().parent
        self.graph_def = meta.graph_def if file.kind in ("savedmodel", "metagraph") else file.message
        self.tags: list[str] = list(meta.meta_info_def.tags)
        self.producer: int = self.graph_def.versions.producer
        self.signatures = read_signatures(meta)
        self.registry = Registry(loaded_ops, meta.meta_info_def.stripped_op_list.op)
        self.library = Library(self.graph_def.library, self.registry, file.blobs)
        specs = [spec for s in self.signatures.values() for spec in (*s.inputs.values(), *s.outputs.values())]
        body = GraphBody(self.graph_def.node, self.library, {spec.name: spec.dtype for spec in specs})
        self.graph = Graph(body, self.shapes)
        self._function_graphs: dict[str, Graph] = {}

    @property
    def tag_sets(self) -> list[list[str]]:
        """The tags of every MetaGraph in the file."""
        return [list(meta.meta_info_def.tags) for meta in meta_graphs(self.file)]

    @property
    def tensorflow_version(self) -> str | None:
        """The version that wrote the file, if the file says."""
        return self.meta.meta_info_def.tensorflow_version or None

    @property
    def function_names(self) -> list[str]:
        return list(self.library.functions)

    def op_counts(self) -> Counter[str]:
        """How many ops of each type the graph and its functions store. A function counts once, called or not."""
        counts = Counter(self.graph.body.types)
        counts.update(node.op for function in self.library.functions.values() for node in function.node_def)
        return counts

    def is_registered(self, type: str) -> bool:
        """Whether an op type is one that TensorFlow can run, or the name of one of the model's functions."""
        return type in self.registry.runnable or type in self.library.functions

    def function_graph(self, name: str) -> Graph:
        """One library function as stored, apart from any call."""
        if name not in self._function_graphs:
            body = self.library.body(name)
            if body is None:
                near = did_you_mean(name, self.library.functions)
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

    def operations(self, names: Iterable[str]) -> list[Operation]:
        return [output.op for output in map(self.output, names) if output]

    def collection(self, key: str) -> list[str]:
        return list(self.meta.collection_def[key].node_list.value) if key in self.meta.collection_def else []

    def messages(self, key: str, kind: Any) -> list[Any]:
        """The messages of one class in a collection."""
        found = []
        if stored := self.meta.collection_def.get(key):
            for data in [*stored.bytes_list.value, *(item.value for item in stored.any_list.value)]:
                with suppress(DecodeError):
                    found.append(kind.FromString(data))
        return found

    @cached_property
    def init_ops(self) -> list[Operation]:
        """What a loader runs after it has restored the variables."""
        names = [
            name
            for key in ("saved_model_main_op", "legacy_init_op", "serving_init_op")
            for name in self.collection(key)
        ]
        if signature := self.meta.signature_def.get("__saved_model_init_op"):
            names += [info.name for info in signature.outputs.values()]
        return self.operations(names)

    @cached_property
    def assets(self) -> dict[Output, Path]:
        """The outputs that a loader feeds with the paths of asset files."""
        defs = list(self.meta.asset_file_def) or self.messages("saved_model_assets", protos.AssetFileDef)
        pairs = [(self.output(asset.tensor_info.name), asset.filename) for asset in defs]
        return {output: self.folder / "assets" / filename for output, filename in pairs if output}

    @property
    def saver_ops(self) -> list[Operation]:
        return self.operations([self.meta.saver_def.save_tensor_name, self.meta.saver_def.restore_op_name])

    @cached_property
    def saver_filename(self) -> Output | None:
        name = self.meta.saver_def.filename_tensor_name
        return self.output(name) if name else None

    @property
    def parts(self) -> list[Path]:
        """The files and folders that make up the model."""
        return [
            self.folder / self.path.name,
            self.folder / "assets",
            *(self.checkpoint.files if self.checkpoint else ()),
        ]
