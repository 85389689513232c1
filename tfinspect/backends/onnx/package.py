"""The two parts of the `onnx` package that a run needs, loaded without its `__init__`, which takes up to a second.

They stay out of `sys.modules`, so a program may import the whole package beside them.
"""

import functools
import importlib.machinery
import importlib.util
from types import ModuleType
from typing import TYPE_CHECKING


def _load(name: str) -> ModuleType:
    package = importlib.util.find_spec("onnx")
    spec = package and importlib.machinery.PathFinder.find_spec(f"onnx.{name}", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ImportError(f"the onnx package has no {name}")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@functools.cache
def native() -> ModuleType:
    """Op definitions and shape inference. A process can load these only once, so this is for the child alone."""
    return _load("onnx_cpp2py_export")


if TYPE_CHECKING:
    import onnx as messages
else:
    messages = _load("onnx_ml_pb2")

__all__ = ["messages", "native"]
