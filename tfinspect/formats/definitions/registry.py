"""Op definitions by type name."""

import functools
from collections.abc import Iterable
from typing import Any

from tfinspect.formats.definitions import cache
from tfinspect.formats.definitions import protos


@functools.cache
def _built_in() -> dict[str, Any]:
    return {op.name: op for op in protos.OpList.FromString(cache.extract().op_list).op}


class Registry:
    """The OpDefs that TensorFlow can run, then those that a model only declares."""

    def __init__(self, loaded: Iterable[Any] = (), declared: Iterable[Any] = ()) -> None:
        self.runnable = _built_in() | {op.name: op for op in loaded}
        self._declared = {op.name: op for op in declared}

    def get(self, type: str) -> Any | None:
        return self.runnable.get(type) or self._declared.get(type)

    def is_stateful(self, type: str) -> bool:
        definition = self.get(type)
        return definition is None or bool(definition.is_stateful)
