"""Carrying values of the rarer dtypes through the nodes that we add.

TensorFlow has no Switch, variable or serialiser for some of them. A box is a variant that holds one tensor of any
dtype, and all those nodes take it.
"""

from tfinspect.formats.definitions import protos
from tfinspect.formats.tensorflow.tensor_protos import parse_tensor, strings, to_array
from tfinspect.rewrite.nodes import Writer
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType

_VARIANT = dtypes.named("variant")


def is_rare(dtype: DType) -> bool:
    """Whether it is quantized, or one of the types of at most 8 bits that numpy lacks."""
    return dtype.kind == "q" or (dtype.is_extended and dtype.size == 1)


def boxed(writer: Writer, edge: str, dtype: DType) -> tuple[str, DType]:
    """The value in a box if its dtype is rare, and otherwise as it is."""
    if not is_rare(dtype):
        return edge, dtype
    return writer.add("OptionalFromValue", [edge], Toutput_types=[dtype]), _VARIANT


def unboxed(writer: Writer, edge: str, dtype: DType) -> str:
    """What `boxed` was given."""
    if not is_rare(dtype):
        return edge
    name = writer.add("OptionalGetValue", [edge], output_types=[dtype])
    writer.nodes[-1].attr["output_shapes"].list.shape.add(unknown_rank=True)
    return name


def parse_boxed(data: bytes, dtype: DType) -> Array:
    """The array behind what SerializeTensor made of the result of `boxed`."""
    if not is_rare(dtype):
        return parse_tensor(data)
    outer = protos.TensorProto.FromString(data)
    box = outer.variant_val.add()
    box.ParseFromString(strings(outer)[0])
    return to_array(box.tensors[0], "a tapped value").copy()
