"""An op's attributes as Python values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tfinspect.backends.tensorflow.definitions import protos, tensor_protos
from tfinspect.backends.tensorflow.definitions.blobs import Blobs
from tfinspect.model import Attributes, Constant, FunctionRef
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import elements, shape_text
from tfinspect.tensors.stats import PIECE


class ProtoConstant(Constant):
    def __init__(self, proto: protos.TensorProto, owner: str, blobs: Blobs) -> None:
        self.dtype = dtypes.from_number(proto.dtype)
        self.shape = tensor_protos.shape_from(proto.tensor_shape)
        self._proto, self._owner, self._blobs = proto, owner, blobs

    def numpy(self) -> Array:
        return tensor_protos.to_array(self._proto, self._owner, self._blobs)

    def stored_values(self) -> Array:
        """The values that the file holds, without the repetition that fills the rest of the shape."""
        if self._proto.tensor_content or self.dtype is None:
            return self.numpy()
        return tensor_protos.listed_values(self._proto, self.dtype.base, self._blobs)

    def pieces(self, repeated: bool = True) -> Iterator[Array]:
        import numpy as np

        span, dtype = self._blobs.span(self._proto), self.dtype
        total = elements(self.shape) or 0
        if not (span and dtype and dtype.size and dtype.kind != "S" and span[1] == total * dtype.size):
            yield self.numpy() if repeated else self.stored_values()
            return
        for start in range(0, span[1], PIECE * dtype.size):
            yield np.frombuffer(self._blobs.content(self._proto, start, PIECE * dtype.size), dtype.numpy)

    def is_stored_like(self, other: Constant) -> bool:
        return isinstance(other, ProtoConstant) and self._proto == other._proto

    def strings(self) -> list[bytes]:
        """The stored elements of a string constant, flat. This does not import numpy."""
        return tensor_protos.strings(self._proto, self._blobs)


class Attrs(Attributes):
    """The stored attributes, by sorted name. Text is str, or bytes if it is not UTF-8; a shape is a tuple or None."""

    def __init__(self, stored: Mapping[str, protos.AttrValue], owner: str, blobs: Blobs) -> None:
        self._stored, self._owner, self._blobs = stored, owner, blobs

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._stored))

    def __len__(self) -> int:
        return len(self._stored)

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __getitem__(self, name: str) -> object:
        if name not in self._stored:
            raise KeyError(name)
        return self.decode(self._stored[name])

    def __repr__(self) -> str:
        return repr(dict(self))

    def decode(self, value: protos.AttrValue) -> object:
        kind = value.WhichOneof("value")
        if kind == "list":
            return [self._item(field.name, item) for field, items in value.list.ListFields() for item in items]
        return kind and self._item(kind, getattr(value, kind))

    def _item(self, kind: str, item: Any) -> object:
        """`kind` is the name of the field that `item` came from, which decides its type."""
        if kind == "s":
            try:
                return item.decode()
            except UnicodeDecodeError:
                return item
        if kind == "type":
            return dtypes.from_number(item)
        if kind == "shape":
            return tensor_protos.shape_from(item)
        if kind == "tensor":
            return ProtoConstant(item, self._owner, self._blobs)
        if kind == "func":
            return FunctionRef(item.name, Attrs(item.attr, self._owner, self._blobs))
        return f"${item}" if kind == "placeholder" else item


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
            return shape_text(tensor_protos.shape_from(self._stored.shape))
        return str(self._decoder.decode(self._stored))
