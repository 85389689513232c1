"""The values of a TFLite file's constants, read when they are asked for."""

import math
import struct
from itertools import pairwise
from pathlib import Path

from tfinspect.backends.tflite.parsing import PACKED_BITS, Sparsity, Tensor
from tfinspect.base import limits
from tfinspect.base.errors import ReadError
from tfinspect.base.snapshot import Snapshot
from tfinspect.model import Constant
from tfinspect.tensors.arrays import Array


class LiteConstant(Constant):
    def __init__(self, tensor: Tensor, owner: str, path: Path, snapshot: Snapshot) -> None:
        self.dtype, self.shape = tensor.dtype, tensor.dims
        self._tensor, self._owner, self._path, self._snapshot = tensor, owner, path, snapshot

    def numpy(self) -> Array:
        import numpy as np

        tensor, dtype = self._tensor, self.dtype
        if dtype is None or dtype.is_handle:
            raise self._unreadable("has an element type whose values tfinspect cannot read")
        try:
            if dtype == "string":
                return np.array(self.strings(), object).reshape(tensor.dims)
            content = self._content()
            if bits := PACKED_BITS.get(dtype):  # the first element is in the lowest bits
                fields = np.frombuffer(content, np.uint8)[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
                flat = (fields.view(np.uint8 if dtype.kind == "u" else np.int8) >> 8 - bits).ravel().astype(dtype.numpy)
            else:
                flat = np.frombuffer(content, dtype.numpy, len(content) // dtype.size)
            if tensor.sparsity:
                return _dense(flat, tensor.dims, tensor.sparsity)
            return flat[: math.prod(tensor.dims)].reshape(tensor.dims)
        except (ValueError, IndexError, ZeroDivisionError):
            raise self._unreadable("is corrupt: its content does not fit its shape") from None

    def strings(self) -> list[bytes]:
        """They are stored as their number, the offset of each and of the end, and then the bytes."""
        content = self._content() or bytes(8)
        try:
            offsets = struct.unpack_from(f"<{struct.unpack_from('<I', content)[0] + 1}I", content, 4)
        except struct.error:
            raise self._unreadable("is corrupt: it has fewer strings than it says") from None
        return [content[start:end] for start, end in pairwise(offsets)]

    def _content(self) -> bytes:
        if self._tensor.is_external:
            raise self._unreadable("is kept in another file, which tfinspect does not read")
        with self._snapshot.reading(), open(self._path, "rb") as file:
            file.seek(self._tensor.offset)
            return file.read(self._tensor.length)

    def _unreadable(self, why: str) -> ReadError:
        return ReadError(f"The constant {self._owner} {why}. Convert the model again.")


def _dense(values: Array, dims: tuple[int, ...], sparsity: Sparsity) -> Array:
    """Densify a sparse tensor. Each level extends the coordinates so far: by every index, or by those it lists."""
    import numpy as np

    places = np.zeros((1, 0), np.int64)
    for level in sparsity.levels:
        if max(len(places) * level.size, math.prod(dims)) * 8 > limits.GENERATED_FEED_BYTES:
            raise ValueError
        if level.segments is None:
            repeats, indices = np.full(len(places), level.size), np.tile(np.arange(level.size), len(places))
        else:
            repeats, indices = np.diff(level.segments), np.array(level.indices, np.int64)
        if repeats.sum() != len(indices):
            raise ValueError
        places = np.column_stack([np.repeat(places, repeats, axis=0), indices])
    columns = [places[:, sparsity.order.index(axis)] for axis in range(len(dims))]
    for number, axis in enumerate(sparsity.blocked):
        inner = sparsity.order.index(len(dims) + number)
        columns[axis] = columns[axis] * sparsity.levels[inner].size + places[:, inner]
    dense = np.zeros(dims, values.dtype)
    dense[tuple(columns)] = values[: len(places)]
    return dense
