"""The engine's answers about shapes and kernels, kept in the cache so that a known model needs no TensorFlow.

The key is the whole request and the TensorFlow installation. It does not use the model's name, size or date, so an
answer cannot go stale. With op libraries nothing is cached: they bring shape functions of their own.
"""

import marshal
import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

from tfinspect.backends.tensorflow.definitions.cache import identity
from tfinspect.backends.tensorflow.engine.client import Engine
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.base import cache
from tfinspect.version import __version__

Answer = TypeVar("Answer")
_KIND = "shapes"
_MOST = 200


def remembered(question: object, stored: TensorFlowModel, engine: Engine, ask: Callable[[], Answer]) -> Answer:
    """What `ask` gives, which must be made of tuples, lists, dicts and plain values."""
    if engine.op_libraries:
        return ask()
    key = cache.digest(__version__, identity(), stored.blobs.unmarked(pickle.dumps(question, pickle.HIGHEST_PROTOCOL)))
    if (payload := cache.recall(_KIND, key)) is not None:
        return cast(Answer, marshal.loads(payload))
    answer = ask()
    cache.remember(_KIND, key, marshal.dumps(cast(Any, answer)), _MOST)
    return answer
