"""SignatureDefs, with sparse and ragged tensors split into their components."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.tensor_protos import shape_from
from tfinspect.tensors import dtypes
from tfinspect.tensors.shapes import Shape

_SPARSE_PARTS = ("indices", "values", "dense_shape")


class TensorSpec(NamedTuple):
    """The output that a signature's key stands for, as the signature describes it."""

    name: str
    dtype: dtypes.DType | None
    shape: Shape


class Signature(NamedTuple):
    """One way to call a SavedModel. A component of a sparse or ragged tensor has a key such as `ids.values`."""

    key: str
    method: str
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]


def read_signatures(meta: protos.MetaGraphDef) -> dict[str, Signature]:
    """The callable signatures, by sorted key."""
    return {
        key: Signature(key, stored.method_name, _specs(stored.inputs), _specs(stored.outputs))
        for key, stored in sorted(meta.signature_def.items())
        if not key.startswith("__saved_model_")
    }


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
        for part, component in zip(
            _part_names(info.composite_tensor.type_spec, len(components)), components, strict=True
        ):
            yield from _parts(f"{key}.{part}", component)
    else:
        yield key, TensorSpec(info.name, dtype, shape)


def _part_names(spec: protos.TypeSpecProto, total: int) -> list[str]:
    if spec.type_spec_class == spec.SPARSE_TENSOR_SPEC and total == len(_SPARSE_PARTS):
        return list(_SPARSE_PARTS)
    if spec.type_spec_class == spec.RAGGED_TENSOR_SPEC and total > 1:
        return ["values", *(["row_splits"] if total == 2 else (f"row_splits_{n}" for n in range(total - 1)))]
    return [str(number) for number in range(total)]
