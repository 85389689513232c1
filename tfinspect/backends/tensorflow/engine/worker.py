"""What runs in TensorFlow's process: the loaded library, the open sessions, and each call that the parent can make."""

import importlib
import sys
import types
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tfinspect.backends.tensorflow.engine import infer, installation
from tfinspect.backends.tensorflow.engine.capi import Api, StatusError
from tfinspect.backends.tensorflow.engine.messages import FileSpan, Inferred, RawTensor, Shape, ShapeStep
from tfinspect.backends.tensorflow.engine.native_session import NativeSession, Tensors
from tfinspect.process.shared import Lease

_MESSAGES = """
    protobuf.saved_model protobuf.config protobuf.tensor_bundle protobuf.trackable_object_graph framework.kernel_def
    framework.variable util.saved_tensor_slice
"""


class Worker:
    def __init__(self, folder: str, *libraries: str) -> None:
        self._folder, self._api = folder, Api(libraries)
        self._tensors = Tensors(self._api)
        self.sessions: dict[int, NativeSession] = {}
        self._unloaded = {type.encode(): path for type, path in installation.shipped_ops(folder).items()}

    def definitions(self) -> tuple[str, list[bytes], bytes]:
        """TensorFlow's version, the descriptors of its messages, each after those that it imports, and its OpList."""
        # An empty stand-in for the package lets its generated modules load without its slow __init__.
        package = sys.modules["tensorflow"] = types.ModuleType("tensorflow")
        package.__path__ = [self._folder]
        descriptors: dict[str, bytes] = {}

        def collect(file: Any) -> None:
            if file.name not in descriptors:
                for dependency in file.dependencies:
                    collect(dependency)
                descriptors[file.name] = file.serialized_pb

        for name in _MESSAGES.split():
            collect(importlib.import_module(f"tensorflow.core.{name}_pb2").DESCRIPTOR)
        self._load_shipped_ops(b" ".join(self._unloaded))
        return self._api.Version().decode(), list(descriptors.values()), self._api.take(self._api.GetAllOpList())

    def allow_tf32(self, allowed: bool) -> bool | None:
        return self._api.allow_tf32(allowed)

    def load_ops(self, path: str) -> bytes:
        """Load a library, and return its OpList. Its ops take the place of any that the wheel ships."""
        op_list = self._api.load_ops(path)
        self._unloaded = {type: each for type, each in self._unloaded.items() if type not in op_list}
        return op_list

    def kernels(self, op_types: Sequence[str]) -> bytes:
        """A serialized KernelList, with the kernels of loaded op libraries too."""
        self._load_shipped_ops(" ".join(op_types).encode())
        api = self._api
        return b"".join(api.take(api.checked(api.GetRegisteredKernelsForOp, type.encode())) for type in op_types)

    def infer_whole(self, graph_def: bytes, names: Sequence[str]) -> list[tuple[Shape, ...]]:
        """The output shapes of each named op, from one import of a GraphDef. Any bad op fails it all."""
        self._load_shipped_ops(graph_def)
        return infer.infer_whole(self._api, graph_def, names)

    def infer_steps(self, header: bytes, steps: Sequence[ShapeStep], loops: Mapping[int, tuple[int, int]]) -> Inferred:
        self._load_shipped_ops(b" ".join({step.type for step in steps}))
        return infer.infer_steps(self._api, header, steps, loops)

    def open_session(self, session: int, config: bytes, target: str) -> None:
        """`session` is the number by which later calls name it."""
        self.sessions[session] = NativeSession(self._api, self._tensors, config, target)

    def close_session(self, session: int) -> None:
        self.sessions.pop(session).close()

    def devices(self, session: int) -> list[tuple[str, str, int]]:
        return self.sessions[session].devices()

    def extend(self, session: int, graph_def: bytes | FileSpan) -> None:
        content = graph_def.read() if isinstance(graph_def, FileSpan) else graph_def
        self._load_shipped_ops(content)
        self.sessions[session].extend(content)

    def run(
        self,
        session: int,
        feeds: dict[str, RawTensor],
        fetches: Sequence[str],
        targets: Sequence[str],
        options: bytes,
        lease: Lease | None,
    ) -> tuple[list[RawTensor], bytes, float]:
        """The fetched values, the serialized RunMetadata, and the seconds that TensorFlow took."""
        return self.sessions[session].run(feeds, fetches, targets, options, lease)

    def _load_shipped_ops(self, text: bytes) -> None:
        """Load the wheel's own op libraries for the types that `text` mentions. It may be a serialized graph."""
        for path in {path for type, path in self._unloaded.items() if type in text}:
            with suppress(StatusError):  # the op is then unknown, which matters only if the graph really has one
                self.load_ops(path)
