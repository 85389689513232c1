"""A model as its files store it: one MetaGraph, with its graph, functions, signatures, checkpoint and assets."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from tfinspect.backends.tensorflow.checkpoint.checkpoint import Checkpoint
from tfinspect.backends.tensorflow.definitions.registry import Registry
from tfinspect.backends.tensorflow.reader import guesses
from tfinspect.backends.tensorflow.reader.attrs import Attrs, ComparableAttr
from tfinspect.backends.tensorflow.reader.bodies import FunctionBody, GraphBody, node_of
from tfinspect.backends.tensorflow.reader.graph_file import ModelFile
from tfinspect.backends.tensorflow.reader.library import Library
from tfinspect.backends.tensorflow.reader.meta_graph import MetaGraph
from tfinspect.base.snapshot import Snapshot
from tfinspect.graph.modules import MODULE, is_open_module
from tfinspect.graph.ports import Ports
from tfinspect.graph.stored import StoredModel
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.shapes import Shape

_LAST_LEGACY_PRODUCER = 21  # until then, a placeholder's empty shape meant unknown
_TITLES = {
    "keras": "Keras model",
    "tfjs": "TF.js graph model",
    "graphdef": "GraphDef",
    "savedmodel": "SavedModel",
    "metagraph": "MetaGraph",
    "checkpoint": "checkpoint",
}


class TensorFlowModel(StoredModel):
    def __init__(
        self, file: ModelFile, meta: MetaGraph, checkpoint: Checkpoint | None, loaded_ops: Sequence[bytes]
    ) -> None:
        """`loaded_ops` holds a serialized OpList for each library of custom ops."""
        super().__init__(file.path, file.source, file.size, file.snapshot)
        self.file, self.meta, self.checkpoint = file, meta, checkpoint
        self.kind, self.encoding, self.blobs = file.kind, file.encoding, file.blobs
        self.shown_kind, self.title = file.shown_kind, _TITLES[file.shown_kind or file.kind]
        self.is_conversion, self.aliases = file.shown_kind == "tfjs", file.keras.aliases if file.keras else {}
        self.keras_calls, self.is_traced = file.keras.calls if file.keras else None, meta.has_objects
        self.folder = file.path.absolute().parent
        self.tags, self.tag_sets = meta.tags, [each.tags for each in file.meta_graphs]
        self.signatures, self.tensorflow_version = meta.signatures, meta.tensorflow_version
        self.graph_def, self.producer = meta.graph_def, meta.graph_def.versions.producer
        self.registry = Registry(loaded_ops, meta.declared_ops)
        self.library = Library(meta.graph_def.library, self.registry, file.blobs)
        specs = [spec for s in self.signatures.values() for spec in (*s.inputs.values(), *s.outputs.values())]
        body = GraphBody(meta.graph_def.node, self.library, {spec.name: spec.dtype for spec in specs})
        self.graph = Graph(body, self.shapes)
        named = [(self.output(name), filename) for name, filename in meta.assets]
        self.assets = {output: self.folder / "assets" / filename for output, filename in named if output}
        self.asset_snapshot = Snapshot(self._asset_files(), file.snapshot)

    @property
    def existing_checkpoint(self) -> Checkpoint | None:
        """The checkpoint, if its files are on disk."""
        return self.checkpoint if self.checkpoint and self.checkpoint.exists else None

    @property
    def checkpoint_name(self) -> str | None:  # type: ignore[override]
        """A prefix, or the file from which the checkpoint came into the cache."""
        if not (checkpoint := self.existing_checkpoint):
            return None
        is_cached = self.source and checkpoint.prefix.absolute().is_relative_to(self.folder)
        return str(self.source if is_cached else checkpoint.prefix)

    @property
    def platforms(self) -> list[str]:  # type: ignore[override]
        bodies = (self.graph_def.node, *(function.node_def for function in self.library.functions.values()))
        modules = [node for nodes in bodies for node in nodes if node.op == MODULE and "platforms" in node.attr]
        return sorted({name.decode(errors="replace") for node in modules for name in node.attr["platforms"].list.s})

    @property
    def function_names(self) -> list[str]:
        return list(self.library.functions)

    def function_body(self, name: str) -> FunctionBody | None:
        return self.library.body(name)

    def listed_ports(self) -> Ports:
        return self.unkeyed_ports(*guesses.likely_ports(self.graph, self.saver_ops, self._loader_inputs))

    def computing_ops(self) -> list[Operation]:
        return guesses.computing_ops(self.graph, [*self.init_ops, *self.saver_ops, *self._loader_inputs])

    def stored_shape(self, output: Output) -> Shape:
        """A placeholder's own shape takes precedence over `_output_shapes`."""
        op, attrs = output.op, output.op.attrs
        listed = attrs.get("_output_shapes")
        shape = listed[output.index] if isinstance(listed, list) and output.index < len(listed) else None
        shape = shape if isinstance(shape, tuple) else None
        if op.type == "Const":
            return getattr(attrs.get("value"), "shape", shape)
        if op.type.startswith("Placeholder") and isinstance(own := attrs.get("shape"), tuple):
            legacy = op.type == "Placeholder" and not own and self.producer <= _LAST_LEGACY_PRODUCER
            return shape if legacy else own
        return shape

    def op_counts(self) -> Counter[str]:
        counts = Counter(self.graph.body.types)
        counts.update(node.op for function in self.library.functions.values() for node in function.node_def)
        return counts

    def is_registered(self, type: str) -> bool:
        return self.library.is_registered(type)

    def is_function(self, type: str) -> bool:
        return self.library.is_function(type)

    def is_stateful(self, op: Operation) -> bool:
        return self.registry.is_stateful(op.type)

    def comparable_attrs(self, op: Operation) -> Mapping[str, object]:
        definition, own = self.registry.get(op.type), node_of(op).attr
        declared = definition.attr if definition else ()
        defaults = {attr.name: attr.default_value for attr in declared if attr.HasField("default_value")}
        decoder = Attrs(own, op.name, self.blobs)
        return {name: ComparableAttr(value, decoder) for name, value in (defaults | dict(own.items())).items()}

    def why_closed(self, op: Operation) -> str | None:
        if op.type != MODULE or is_open_module(op):
            return None
        from tfinspect.backends.tensorflow.stablehlo.module import how_to_open

        return f"The StableHLO module of {op.name} is closed. {how_to_open()}"

    def operations(self, names: Iterable[str]) -> list[Operation]:
        """The ops behind some names of ops or outputs. A name that the graph lacks is left out."""
        return [output.op for output in map(self.output, names) if output]

    @cached_property
    def init_ops(self) -> list[Operation]:
        """What a loader runs after it has restored the variables."""
        return self.operations(self.meta.init_ops)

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
        code = [*self.file.parts, *(self.file.keras.code if self.file.keras else ())]
        return [*super().parts, self.folder / "assets", *code, *(self.checkpoint.files if self.checkpoint else ())]

    @property
    def _loader_inputs(self) -> list[Operation]:
        """The ops that a loader feeds with paths."""
        return [value.op for value in (*self.assets, self.saver_filename) if value]

    def _asset_files(self) -> set[Path]:
        """The declared assets, and the rest of a SavedModel's: a table may name its file without declaring it."""
        folder = self.folder / "assets"
        declared = {folder / filename for _, filename in self.meta.assets}
        return declared.union(folder.glob("*")) if self.kind == "savedmodel" else declared
