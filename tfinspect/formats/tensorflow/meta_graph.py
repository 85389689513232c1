"""What a MetaGraph says around its graph, as plain values: tags, the saver, initialisers, assets and captures."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.composite_specs import CompositeSpec, composite_specs
from tfinspect.formats.tensorflow.signature_defs import Signature, read_signatures

_M = TypeVar("_M", bound=Message)


class Saver(NamedTuple):
    """The names of the ops through which a model saves and restores its variables."""

    filename: str  # the output that is fed the checkpoint's path
    save: str
    restore: str


class MetaGraph:
    """Ops and outputs are given by name. A bare GraphDef is a MetaGraph that says nothing."""

    def __init__(self, graph_def: protos.GraphDef, stored: protos.MetaGraphDef | None = None) -> None:
        self.graph_def = graph_def
        self._stored = stored or protos.MetaGraphDef()
        info = self._stored.meta_info_def
        self.tags = list(info.tags)
        self.tensorflow_version = info.tensorflow_version or None
        self.declared_ops = info.stripped_op_list.op

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        return read_signatures(self._stored)

    @cached_property
    def composites(self) -> list[CompositeSpec]:
        return list(composite_specs(self._stored))

    @property
    def saver(self) -> Saver | None:
        if not self._stored.HasField("saver_def"):
            return None
        saver = self._stored.saver_def
        return Saver(saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name)

    @property
    def init_ops(self) -> list[str]:
        """What a loader runs after it has restored the variables."""
        keys = ("saved_model_main_op", "legacy_init_op", "serving_init_op")
        names = [name for key in keys for name in self._names_in(key)]
        if signature := self._stored.signature_def.get("__saved_model_init_op"):
            names += [info.name for info in signature.outputs.values()]
        return names

    @property
    def table_initialisers(self) -> list[str]:
        return self._names_in("table_initializer")

    @property
    def local_initialisers(self) -> list[str]:
        """The initialisers of local variables, such as the counters of metrics, which no checkpoint holds."""
        return [variable.initializer_name for variable in self._messages_in("local_variables", protos.VariableDef)]

    @property
    def assets(self) -> list[tuple[str, str]]:
        """Each output that a loader feeds with the path of an asset, and that asset's file name."""
        listed = list(self._stored.asset_file_def) or self._messages_in("saved_model_assets", protos.AssetFileDef)
        return [(asset.tensor_info.name, asset.filename) for asset in listed]

    @property
    def has_objects(self) -> bool:
        """Whether it lists the Python objects that it was saved from, as TF2 does. Each is known by its number."""
        return self._stored.HasField("object_graph_def")

    @cached_property
    def captures(self) -> dict[str, list[int]]:
        """For each function that Python can call: the objects that are passed as its last arguments."""
        functions = self._stored.object_graph_def.concrete_functions
        return {name: list(function.bound_inputs) for name, function in functions.items()}

    @cached_property
    def asset_objects(self) -> set[int]:
        return {number for number, node in enumerate(self._stored.object_graph_def.nodes) if node.HasField("asset")}

    def _names_in(self, collection: str) -> list[str]:
        stored = self._stored.collection_def.get(collection)
        return list(stored.node_list.value) if stored else []

    def _messages_in(self, collection: str, kind: type[_M]) -> list[_M]:
        found = []
        if stored := self._stored.collection_def.get(collection):
            for data in [*stored.bytes_list.value, *(item.value for item in stored.any_list.value)]:
                with suppress(DecodeError):
                    found.append(kind.FromString(data))
        return found
