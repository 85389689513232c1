"""Tensor contents that were left in the file, and are read only when something needs them."""

from __future__ import annotations

import os
import struct
import sys
from pathlib import Path

from tfinspect.backends.tensorflow.definitions import protos
from tfinspect.base.snapshot import Snapshot
from tfinspect.formats.wire import Data

_SPAN = struct.Struct("<QQ")


class Blobs:
    """The large tensors of one graph file. They stay in the file, or in its decompressed or converted content.

    In the parsed messages, the `tensor_content` of each is a stand-in of 32 bytes that says where the real one is.
    """

    def __init__(self, source: Path | Data, snapshot: Snapshot | None = None) -> None:
        """`snapshot` is of the file at `source`, from before it was parsed."""
        self._mark = os.urandom(16)  # random, so that no file can forge a stand-in
        self._source = source.absolute() if isinstance(source, Path) else source
        self._snapshot = snapshot or Snapshot(())

    def stand_in(self, offset: int, length: int) -> bytes:
        return self._mark + _SPAN.pack(offset, length)

    def unmarked(self, data: bytes) -> bytes:
        """Serialized messages with the random mark of their stand-ins zeroed, so that they can be a cache key."""
        return data.replace(self._mark, bytes(len(self._mark)))

    def span(self, tensor: protos.TensorProto) -> tuple[int, int] | None:
        """The offset and length of a TensorProto's content, if it was left out."""
        content = tensor.tensor_content
        return _SPAN.unpack(content[16:]) if content.startswith(self._mark) else None

    def verify(self) -> None:
        """Raise if the tensors are in a file, and that has changed."""
        self._snapshot.verify()

    @property
    def path(self) -> Path | None:
        """The file that the offsets refer to, if there is one."""
        if not isinstance(self._source, Path):
            return None
        self.verify()
        return self._source

    def content(self, tensor: protos.TensorProto, start: int = 0, most: int = sys.maxsize) -> bytes:
        """A tensor's `tensor_content`, or a part of it, read from the file if it was left there."""
        if (span := self.span(tensor)) is None:
            return tensor.tensor_content[start : start + most]
        offset, length = span[0] + start, min(span[1] - start, most)
        if not isinstance(self._source, Path):
            return self._source[offset : offset + length]
        with self._snapshot.reading(), open(self._source, "rb") as file:
            file.seek(offset)
            return file.read(length)

    def put_back(self, node: protos.NodeDef) -> None:
        """Replace each stand-in among a NodeDef's attributes with the content that it stands for."""
        for value in node.attr.values():
            if self.span(value.tensor):
                value.tensor.tensor_content = self.content(value.tensor)
