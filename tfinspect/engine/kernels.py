"""Asking the engine which kernels TensorFlow has."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tfinspect.engine.worker.serve import Worker


class ListKernels(NamedTuple):
    """The reply is a serialized KernelList for some op types, with the kernels of loaded op libraries too."""

    types: list[str]

    def answer(self, worker: "Worker") -> bytes:
        worker.load_shipped_ops(" ".join(self.types).encode())
        api = worker.api
        return b"".join(api.take(api.checked(api.GetRegisteredKernelsForOp, type.encode())) for type in self.types)
