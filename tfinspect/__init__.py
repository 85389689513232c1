"""Look inside TensorFlow models without importing TensorFlow.

with tfinspect.load("model.pb") as model:
    print(model.output("dense/Relu").shape)

The public names are those of `tfinspect.api`.
"""

from tfinspect import api

__version__ = "0.2.0"

TYPE_CHECKING = False  # importing `typing` for this would slow the engine's start
if TYPE_CHECKING:
    from tfinspect.api import *  # noqa: F403
else:
    __all__ = api.__all__

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tfinspect' has no attribute {name!r}")
        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
