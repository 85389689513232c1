"""The sparse and ragged inputs that a MetaGraph declares, in its signatures and in its functions' arguments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.tensor_protos import shape_from
from tfinspect.tensors.shapes import Shape

Place = str | tuple[str, int]  # an output's name, or a function's name with the position of an argument


class CompositeSpec(NamedTuple):
    """Sparse parts are indices, values and dense shape. Ragged ones are values, then row splits from the outermost."""

    kind: str  # "sparse" or "ragged"
    shape: Shape  # of the whole tensor
    parts: list[Place]


def composite_specs(stored: protos.MetaGraphDef) -> Iterator[CompositeSpec]:
    """TF1 declares them in its signatures. TF2's signatures list the parts as unrelated inputs, `x` and `x_1`."""
    for signature in stored.signature_def.values():
        for info in signature.inputs.values():
            if info.HasField("coo_sparse"):
                names = info.coo_sparse
                shape = shape_from(info.tensor_shape) if info.HasField("tensor_shape") else None
                yield CompositeSpec(
                    "sparse",
                    shape,
                    [names.indices_tensor_name, names.values_tensor_name, names.dense_shape_tensor_name],
                )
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
