"""What a MetaGraph holds besides its graph: tags, signatures, composite inputs, the saver, initialisers and assets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import shape_from
from tfinspect.graph.ports import Signature, TensorSpec
from tfinspect.tensors import dtypes
from tfinspect.tensors.shapes import Shape

_SPARSE_PARTS = ("indices", "values", "dense_shape")

Place = str | tuple[str, int]  # an output's name, or a function's name with the position of an argument
_M = TypeVar("_M", bound=Message)


class Saver(NamedTuple):
    """The names of the ops through which a model saves and restores its variables."""

    filename: str  # the output that is fed the checkpoint's path
    save: str
    restore: str


class CompositeSpec(NamedTuple):
    """Sparse parts are indices, values and dense shape. Ragged ones are values, then row splits from the outermost."""

    kind: str  # "sparse" or "ragged"
    shape: Shape  # of the whole tensor
    parts: list[Place]


class MetaGraph:
    """Ops and outputs are given by name. A bare GraphDef is a MetaGraph with nothing but its graph."""

    def __init__(self, graph_def: protos.GraphDef, stored: protos.MetaGraphDef | None = None) -> None:
        self.graph_def = graph_def
        self._stored = stored or protos.MetaGraphDef()
        info = self._stored.meta_info_def
        self.tags = list(info.tags)
        self.tensorflow_version = info.tensorflow_version or None
        self.declared_ops = info.stripped_op_list.op

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """The callable signatures, by sorted key."""
        return {
            key: Signature(key, stored.method_name, _specs(stored.inputs), _specs(stored.outputs))
            for key, stored in sorted(self._stored.signature_def.items())
            if not key.startswith("__saved_model_")
        }

    @cached_property
    def composites(self) -> list[CompositeSpec]:
        return list(_composite_specs(self._stored))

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


def _specs(infos: Mapping[str, protos.TensorInfo]) -> dict[str, TensorSpec]:
    return dict(part for key in sorted(infos) for part in _parts(key, infos[key]))


def _parts(key: str, info: protos.TensorInfo) -> Iterator[tuple[str, TensorSpec]]:
    dtype = dtypes.from_number(info.dtype)
    shape = shape_from(info.tensor_shape) if info.HasField("tensor_shape") else None
    if info.HasField("coo_sparse"):
        rank = None if shape is None else len(shape)
        described = ((dtypes.INT64, (None, rank)), (dtype, (None,)), (dtypes.INT64, (rank,)))
        for part, facts in zip(_SPARSE_PARTS, described, strict=True):
            yield f"{key}.{part}", TensorSpec(getattr(info.coo_sparse, f"{part}_tensor_name"), *facts)
    elif info.HasField("composite_tensor"):
        components = info.composite_tensor.components
        names = _part_names(info.composite_tensor.type_spec, len(components))
        for part, component in zip(names, components, strict=True):
            yield from _parts(f"{key}.{part}", component)
    else:
        yield key, TensorSpec(info.name, dtype, shape)


def _part_names(spec: protos.TypeSpecProto, total: int) -> list[str]:
    if spec.type_spec_class == spec.SPARSE_TENSOR_SPEC and total == len(_SPARSE_PARTS):
        return list(_SPARSE_PARTS)
    if spec.type_spec_class == spec.RAGGED_TENSOR_SPEC and total > 1:
        return ["values", *(["row_splits"] if total == 2 else (f"row_splits_{n}" for n in range(total - 1)))]
    return [str(number) for number in range(total)]


def _composite_specs(stored: protos.MetaGraphDef) -> Iterator[CompositeSpec]:
    """TF1 declares them in its signatures. TF2's signatures list the parts as unrelated inputs, `x` and `x_1`."""
    for signature in stored.signature_def.values():
        for info in signature.inputs.values():
            if info.HasField("coo_sparse"):
                shape = shape_from(info.tensor_shape) if info.HasField("tensor_shape") else None
                names = [getattr(info.coo_sparse, f"{part}_tensor_name") for part in _SPARSE_PARTS]
                yield CompositeSpec("sparse", shape, names)
            elif info.HasField("composite_tensor"):
                composite = info.composite_tensor
                yield from _described(composite.type_spec, [part.name for part in composite.components])
    for name, function in stored.object_graph_def.concrete_functions.items():
        first = 0
        for leaf in _leaves(function.canonicalized_input_signature):
            total = leaf.type_spec_value.num_flat_components if leaf.HasField("type_spec_value") else 1
            yield from _described(leaf.type_spec_value, [(name, first + n) for n in range(min(total, 64))])
            first += total


def _described(spec: protos.TypeSpecProto, parts: list[Place]) -> Iterator[CompositeSpec]:
    kind = {spec.SPARSE_TENSOR_SPEC: "sparse", spec.RAGGED_TENSOR_SPEC: "ragged"}.get(spec.type_spec_class)
    if kind and (state := spec.type_state.tuple_value.values):
        yield CompositeSpec(kind, shape_from(state[0].tensor_shape_value), parts)


def _leaves(value: protos.StructuredValue) -> Iterator[protos.StructuredValue]:
    """The tensors and composites in nested arguments, in the order of `tf.nest.flatten`."""
    if value.WhichOneof("kind") in ("tensor_spec_value", "bounded_tensor_spec_value", "type_spec_value"):
        yield value
    fields, pairs = value.dict_value.fields, value.named_tuple_value.values
    inner = [*value.list_value.values, *value.tuple_value.values, *(pair.value for pair in pairs)]
    for each in [*inner, *(fields[key] for key in sorted(fields))]:
        yield from _leaves(each)
