"""Writing tf.Example and tf.SequenceExample messages."""

from collections.abc import Mapping, Sequence

from tfinspect.formats.definitions import protos
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType

_LISTS = {dtypes.FLOAT32: "float_list", dtypes.INT64: "int64_list", dtypes.STRING: "bytes_list"}


def serialize_example(
    features: Mapping[str, tuple[DType, Sequence[object]]],
    feature_lists: Mapping[str, tuple[DType, Sequence[Sequence[object]]]],
) -> bytes:
    """A message with the flat values of each feature, and of each step of each list: float32, int64, or bytes.

    It is a tf.SequenceExample, which without lists has the very bytes of a tf.Example. Equal features give equal bytes.
    """
    example = protos.SequenceExample()
    for name, (dtype, values) in features.items():
        getattr(example.context.feature[name], _LISTS[dtype]).value.extend(values)
    for name, (dtype, steps) in feature_lists.items():
        stored = example.feature_lists.feature_list[name]
        for values in steps:
            getattr(stored.feature.add(), _LISTS[dtype]).value.extend(values)
    return example.SerializeToString(deterministic=True)
