"""What TensorFlow defines for each op type."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tfinspect.backends.tensorflow.definitions import cache, protos
from tfinspect.tensors import dtypes
from tfinspect.tensors.dtypes import DType


class Removal(NamedTuple):
    """TensorFlow rejects an op type in graphs of `version` and later."""

    version: int
    advice: str


class _Rules(NamedTuple):
    attrs: frozenset[str]
    required_attrs: tuple[str, ...]
    allowed_types: Mapping[str, frozenset[DType]]
    removal: Removal | None


@functools.cache
def _built_in() -> dict[str, protos.OpDef]:
    return {op.name: op for op in protos.OpList.FromString(cache.extract().op_list).op}


class Registry:
    """The op types that TensorFlow can run, and those that a model only declares.

    `runnable` and `get` give OpDefs, for `reader/` and `rewrite/`. The other methods give plain values.
    """

    def __init__(self, loaded: Iterable[bytes] = (), declared: Iterable[protos.OpDef] = ()) -> None:
        """`loaded` holds a serialized OpList for each custom op library."""
        self.runnable = _built_in() | {op.name: op for data in loaded for op in protos.OpList.FromString(data).op}
        self._declared = {op.name: op for op in declared}
        self._known_rules: dict[str, _Rules] = {}

    def get(self, type: str) -> protos.OpDef | None:
        return self.runnable.get(type) or self._declared.get(type)

    def is_stateful(self, type: str) -> bool:
        """A type without a definition counts as stateful."""
        definition = self.get(type)
        return definition is None or definition.is_stateful

    def required_attrs(self, type: str) -> tuple[str, ...]:
        """The attributes of a runnable type that have no default."""
        return self._rules(type).required_attrs

    def unknown_attrs(self, type: str, names: Iterable[str]) -> tuple[str, ...]:
        """Those of `names` that a runnable type does not have. Any op may have names that start with `_`."""
        known = self._rules(type).attrs
        return tuple(sorted(n for n in names if n not in known and n[:1] != "_")) if type in self.runnable else ()

    def allowed_types(self, type: str) -> Mapping[str, frozenset[DType]]:
        """The dtypes that each attribute of a runnable type may have. One that takes any dtype is left out."""
        return self._rules(type).allowed_types

    def removal(self, type: str) -> Removal | None:
        return self._rules(type).removal

    def _rules(self, type: str) -> _Rules:
        if type not in self._known_rules:
            definition = self.runnable.get(type) or protos.OpDef()
            attrs, deprecation = definition.attr, definition.deprecation
            allowed = {attr.name: attr.allowed_values.list.type for attr in attrs}
            limited = {name: map(dtypes.from_number, numbers) for name, numbers in allowed.items() if numbers}
            self._known_rules[type] = _Rules(
                frozenset(allowed),
                tuple(attr.name for attr in attrs if not attr.HasField("default_value")),
                {name: frozenset(filter(None, types)) for name, types in limited.items()},
                Removal(deprecation.version, deprecation.explanation) if deprecation.version > 0 else None,
            )
        return self._known_rules[type]
