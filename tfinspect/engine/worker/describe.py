"""A one-off process that prints a TensorFlow installation's message descriptors and op definitions."""

import importlib
import marshal
import sys
import types
from contextlib import suppress
from typing import TYPE_CHECKING

from tfinspect.engine.worker.capi import Api, StatusError
from tfinspect.formats.definitions import installation

if TYPE_CHECKING:
    from google.protobuf.descriptor import FileDescriptor

_MODULES = (
    "protobuf.saved_model_pb2",
    "protobuf.config_pb2",
    "protobuf.tensor_bundle_pb2",
    "protobuf.trackable_object_graph_pb2",
    "framework.kernel_def_pb2",
    "framework.variable_pb2",
    "example.example_pb2",
    "util.saved_tensor_slice_pb2",
)


def main(folder: str, *libraries: str) -> None:
    # An empty stand-in for the package lets its generated modules load without its slow __init__.
    package = sys.modules["tensorflow"] = types.ModuleType("tensorflow")
    package.__path__ = [folder]
    descriptors: dict[str, bytes] = {}

    def collect(file: "FileDescriptor") -> None:
        if file.name not in descriptors:
            for dependency in file.dependencies:
                collect(dependency)
            descriptors[file.name] = file.serialized_pb

    for name in _MODULES:
        collect(importlib.import_module(f"tensorflow.core.{name}").DESCRIPTOR)
    api = Api(libraries)
    for path in installation.shipped_ops(folder).values():
        with suppress(StatusError):  # its ops are then unknown, like any custom op
            api.load_ops(path)
    extract = (api.Version().decode(), list(descriptors.values()), api.take(api.GetAllOpList()))
    sys.stdout.buffer.write(marshal.dumps(extract))
    sys.stdout.flush()
