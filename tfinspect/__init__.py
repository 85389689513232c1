"""Look inside TensorFlow models without importing TensorFlow.

with tfinspect.load("model.pb") as model:
    print(model.output("dense/Relu").shape)
"""

import importlib

from tfinspect.errors import Error, LimitError, ReadError, RunError, UsageError

__version__ = "0.1.0"

TYPE_CHECKING = False  # importing `typing` for this would slow the engine's start
if TYPE_CHECKING:
    from tfinspect.expressions.tensor import Tensor, concat, stack
    from tfinspect.model import Consumer, Operation, Output
    from tfinspect.tensors.dtypes import DType
    from tfinspect.workspace import Model, devices, load

__all__ = [
    "Consumer",
    "DType",
    "Error",
    "LimitError",
    "Model",
    "Operation",
    "Output",
    "ReadError",
    "RunError",
    "Tensor",
    "UsageError",
    "concat",
    "devices",
    "load",
    "stack",
]

_HOMES = {
    "tensors.dtypes": ("DType",),
    "expressions.tensor": ("Tensor", "concat", "stack"),
    "model": ("Consumer", "Operation", "Output"),
    "workspace": ("Model", "devices", "load"),
}


def __getattr__(name: str) -> object:
    """Import public names on first use, so that the engine's process can import this package for free."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"tfinspect.{module}"), name)
    raise AttributeError(f"module 'tfinspect' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
