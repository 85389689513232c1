"""Tensors of strings, in the engine's process. Each element is a cell that may point to memory of its own."""

import ctypes
from collections.abc import Sequence

from tfinspect.engine.worker.capi import Api, Deallocator, array

STRING = 7
_CELL = 24  # bytes
_ALIGNMENT = 64


class Strings:
    """A variable may keep a fed tensor past its run, so the strings are freed only when TensorFlow lets go of it."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._cells: dict[int, object] = {}  # the memory of each living tensor, by its start
        self._deallocator = Deallocator(self._free)

    def tensor(self, texts: Sequence[bytes], shape: Sequence[int]) -> int:
        api, length = self._api, len(texts) * _CELL
        memory = ctypes.create_string_buffer(length + _ALIGNMENT)
        start = ctypes.addressof(memory) + -ctypes.addressof(memory) % _ALIGNMENT
        self._cells[start] = memory
        for cell, text in zip(range(start, start + length, _CELL), texts, strict=True):
            api.StringInit(cell)
            api.StringCopy(cell, text, len(text))
        return int(api.NewTensor(STRING, array(ctypes.c_int64, shape), len(shape), start, length, self._deallocator, 0))

    def read(self, tensor: int) -> list[bytes]:
        api, start = self._api, self._api.TensorData(tensor)
        cells = [start + index * _CELL for index in range(api.TensorElementCount(tensor))]
        return [ctypes.string_at(api.StringGetDataPointer(cell), api.StringGetSize(cell)) for cell in cells]

    def _free(self, start: int, length: int, _: object) -> None:
        for cell in range(start, start + length, _CELL):
            self._api.StringDealloc(cell)
        del self._cells[start]
