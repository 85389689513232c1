"""Writing tf.Example messages."""

from collections.abc import Mapping, Sequence

from tfinspect.formats.definitions import protos
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType

_LISTS = {dtypes.FLOAT32: "float_list", dtypes.INT64: "int64_list", dtypes.STRING: "bytes_list"}


def serialize_example(features: Mapping[str, tuple[DType, Sequence[object]]]) -> bytes:
    """A tf.Example with each feature's flat values: float32, int64, or bytes. Equal features give equal bytes."""
    example = protos.Example()
    for name, (dtype, values) in features.items():
        getattr(example.features.feature[name], _LISTS[dtype]).value.extend(values)
    return example.SerializeToString(deterministic=True)
