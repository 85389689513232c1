"""A model as its files store it: one MetaGraph, with its graph, functions, signatures, checkpoint and assets."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tfinspect.errors import UsageError
from tfinspect.formats.checkpoint.checkpoint import Checkpoint
from tfinspect.formats.definitions.registry import Registry
from tfinspect.formats.reader import ModelFile
from tfinspect.formats.snapshot import Snapshot
from tfinspect.formats.tensorflow.bodies import FunctionBody, GraphBody, split_name
from tfinspect.formats.tensorflow.library import Library
from tfinspect.formats.tensorflow.meta_graph import MetaGraph
from tfinspect.model import Graph, Operation, Output, ShapeSource
from tfinspect.tensors.shapes import Shape
from tfinspect.text import did_you_mean

if TYPE_CHECKING:
    from tfinspect.formats.tflite.bodies import LiteBody


class StoredModel:
    """Nothing here runs TensorFlow or reads a weight, except that asking an output for its shape calls `infer`."""

    def __init__(
        self,
        file: ModelFile,
        meta: MetaGraph,
        checkpoint: Checkpoint | None,
        loaded_ops: Sequence[bytes],
        infer: Callable[["StoredModel", Operation], tuple[Shape, ...]],
    ) -> None:
        self.shapes: ShapeSource = partial(infer, self)
        self.file, self.meta, self.checkpoint = file, meta, checkpoint
        self.path, self.kind, self.encoding, self.blobs = file.path, file.kind, file.encoding, file.blobs
        self.folder = file.path.absolute().parent
        self.tags, self.signatures, self.tensorflow_version = meta.tags, meta.signatures, meta.tensorflow_version
        self.graph_def = meta.graph_def  # a message, so only for `rewrite/`
        self.producer = meta.graph_def.versions.producer  # the version of the graph format
        self.registry = Registry(loaded_ops, meta.declared_ops)
        self.library = Library(meta.graph_def.library, self.registry, file.blobs)
        specs = [spec for s in self.signatures.values() for spec in (*s.inputs.values(), *s.outputs.values())]
        body = GraphBody(meta.graph_def.node, self.library, {spec.name: spec.dtype for spec in specs})
        self.graph = Graph(body, self.shapes)
        self._function_graphs: dict[str, Graph] = {}
        self.asset_snapshot = Snapshot(self._asset_files(), file.snapshot)

    @property
    def tag_sets(self) -> list[list[str]]:
        """The tags of every MetaGraph in the file."""
        return [meta.tags for meta in self.file.meta_graphs]

    @property
    def checkpoint_name(self) -> str | None:
        """Where the user has the variables' values: a prefix, or the file from which they came into the cache."""
        if not (self.checkpoint and self.checkpoint.exists):
            return None
        is_cached = self.file.source and self.checkpoint.prefix.absolute().is_relative_to(self.folder)
        return str(self.file.source if is_cached else self.checkpoint.prefix)

    @property
    def function_names(self) -> list[str]:
        return list(self.library.functions)

    @property
    def declared_ports(self) -> tuple[list[Output], list[Output]] | None:
        """The inputs and outputs, in a format that lists them even without a signature."""
        return None

    def function_body(self, name: str) -> "FunctionBody | LiteBody | None":
        return self.library.body(name)

    def run_with(self, targets: list[Output]) -> list[Operation]:
        """The ops that must run with some outputs although no edge says so."""
        return []

    def op_counts(self) -> Counter[str]:
        """How many ops of each type the graph and its functions store. A function counts once, called or not."""
        counts = Counter(self.graph.body.types)
        counts.update(node.op for function in self.library.functions.values() for node in function.node_def)
        return counts

    def is_registered(self, type: str) -> bool:
        """Whether an op type is one that TensorFlow can run, or the name of one of the model's functions."""
        return self.library.is_registered(type)

    def function_graph(self, name: str) -> Graph:
        """One library function as stored, apart from any call."""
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

    def operations(self, names: Iterable[str]) -> list[Operation]:
        """The ops behind some names of ops or outputs. A name that the graph lacks is left out."""
        return [output.op for output in map(self.output, names) if output]

    @cached_property
    def init_ops(self) -> list[Operation]:
        """What a loader runs after it has restored the variables."""
        return self.operations(self.meta.init_ops)

    @cached_property
    def assets(self) -> dict[Output, Path]:
        """The outputs that a loader feeds with the paths of asset files."""
        pairs = [(self.output(name), filename) for name, filename in self.meta.assets]
        return {output: self.folder / "assets" / filename for output, filename in pairs if output}

    @property
    def saver_ops(self) -> list[Operation]:
        """The op that saves the variables and the op that restores them."""
        saver = self.meta.saver
        return self.operations([saver.save, saver.restore]) if saver else []

    @cached_property
    def saver_filename(self) -> Output | None:
        """The output that a loader feeds with the checkpoint's path."""
        saver = self.meta.saver
        return self.output(saver.filename) if saver and saver.filename else None

    @property
    def parts(self) -> list[Path]:
        """The files and folders that make up the model."""
        return [
            self.folder / self.path.name,
            self.folder / "assets",
            *filter(None, [self.file.source]),
            *self.file.code,
            *(self.checkpoint.files if self.checkpoint else ()),
        ]

    def _asset_files(self) -> set[Path]:
        """The declared assets, and the rest of a SavedModel's: a table may name its file without declaring it."""
        folder = self.folder / "assets"
        declared = {folder / filename for _, filename in self.meta.assets}
        return declared.union(folder.glob("*")) if self.kind == "savedmodel" else declared
