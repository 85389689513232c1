"""An op's stored attributes, beside what the definition of its type declares: defaults and allowed dtypes."""

from __future__ import annotations

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.backends.tensorflow.definitions.registry import Registry
from tfinspect.backends.tensorflow.definitions.tensor_protos import shape_from
from tfinspect.backends.tensorflow.reader.attrs import Attrs
from tfinspect.backends.tensorflow.reader.bodies import node_of
from tfinspect.model import Operation
from tfinspect.tensors.shapes import shape_text


class ComparableAttr:
    """An attribute's value. Two are equal when they are stored alike, and `str` gives the value in words."""

    def __init__(self, stored: protos.AttrValue, decoder: Attrs) -> None:
        self._stored, self._decoder = stored, decoder

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ComparableAttr):
            return False
        ours, theirs = self._stored, other._stored  # in protobuf 4, a message with a NaN equals nothing
        return ours == theirs or ours.SerializeToString() == theirs.SerializeToString()

    def __str__(self) -> str:
        if self._stored.HasField("shape"):
            return shape_text(shape_from(self._stored.shape))
        return str(self._decoder.decode(self._stored))


def attrs_with_defaults(op: Operation, registry: Registry, blobs: Blobs) -> dict[str, ComparableAttr]:
    """An op's attributes, and the default of each that the file leaves out."""
    definition, own = registry.get(op.type), node_of(op).attr
    defaults = {a.name: a.default_value for a in definition.attr if a.HasField("default_value")} if definition else {}
    decoder = Attrs(own, op.name, blobs)
    return {name: ComparableAttr(value, decoder) for name, value in (defaults | dict(own.items())).items()}


def disallowed_types(op: Operation, registry: Registry) -> list[str]:
    """The names of the attributes in which an op has a dtype that its type does not take."""
    definition, own = registry.runnable.get(op.type), node_of(op).attr
    allowed = [(attr.name, attr.allowed_values.list.type) for attr in definition.attr] if definition else []
    return [name for name, types in allowed if types and name in own and own[name].type not in (0, *types)]
