"""Look inside TensorFlow models without importing TensorFlow.

with tfinspect.load("model.pb") as model:
    print(model.output("dense/Relu").shape)

The public names are those of `tfinspect.api`.
"""

from tfinspect import api
from tfinspect.version import __version__ as __version__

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
