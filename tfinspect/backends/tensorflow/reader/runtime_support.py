"""What a graph asks of the runtime that loads it, and what a runtime's kernels offer, as plain values."""

from __future__ import annotations

from typing import NamedTuple

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType


class Kernel(NamedTuple):
    """One implementation of an op type."""

    device: str
    dtypes: dict[str, list[DType | None]]  # those that it takes, for each attribute that it restricts


def versions_alone(stored: TensorFlowModel) -> bytes:
    """A GraphDef with the model's version numbers and no ops, which TensorFlow imports only if it accepts them."""
    return protos.GraphDef(versions=stored.graph_def.versions).SerializeToString()


def read_kernels(kernel_list: bytes) -> dict[str, list[Kernel]]:
    """The kernels in a serialized KernelList, by op type."""
    found: dict[str, list[Kernel]] = {}
    for kernel in protos.KernelList.FromString(kernel_list).kernel:
        allowed = {each.name: each.allowed_values.list.type for each in kernel.constraint}
        taken = {name: list(map(dtypes.from_number, numbers)) for name, numbers in allowed.items() if numbers}
        found.setdefault(kernel.op, []).append(Kernel(kernel.device_type, taken))
    return found
