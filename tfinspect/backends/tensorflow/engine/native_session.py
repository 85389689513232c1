"""A TensorFlow session, in the engine's process.

It uses the C API's name-based session calls. They take a GraphDef as it is, so a run pays for no shape inference
and folds nothing, and an extension that fails leaves the session as it was.
"""

import ctypes
import time
from collections.abc import Sequence
from contextlib import ExitStack
from ctypes import c_char_p, c_int64, c_void_p

from tfinspect.backends.tensorflow.engine.capi import OUT_OF_MEMORY, Api, Deallocator, StatusError, array, borrowed
from tfinspect.backends.tensorflow.engine.messages import FileSpan, RawTensor

STRING = 7
_CELL = 24  # bytes
_ALIGNMENT = 64


class Strings:
    """String tensors. A variable may keep a fed tensor after its run, so they are freed when TensorFlow releases it."""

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


class NativeSession:
    def __init__(self, api: Api, strings: Strings, config: bytes, target: str) -> None:
        self._api, self._strings = api, strings
        options = api.NewSessionOptions()
        try:
            api.SetTarget(options, target.encode())
            api.checked(api.SetConfig, options, config, len(config))
            self._handle = api.checked(api.NewDeprecatedSession, options)
        finally:
            api.DeleteSessionOptions(options)

    def close(self) -> None:
        self._api.CloseDeprecatedSession(self._handle, self._api.status)
        self._api.checked(self._api.DeleteDeprecatedSession, self._handle)

    def devices(self) -> list[tuple[str, str, int]]:
        api = self._api
        listing = api.checked(api.DeprecatedSessionListDevices, self._handle)
        found = [
            (
                api.checked(api.DeviceListName, listing, index).decode(),
                api.checked(api.DeviceListType, listing, index).decode(),
                api.checked(api.DeviceListMemoryBytes, listing, index),
            )
            for index in range(api.DeviceListCount(listing))
        ]
        api.DeleteDeviceList(listing)
        return found

    def extend(self, graph: bytes) -> None:
        self._api.checked(self._api.ExtendGraph, self._handle, graph, len(graph))

    def run(
        self, feeds: dict[str, RawTensor], fetches: Sequence[str], targets: Sequence[str], options: bytes
    ) -> tuple[list[RawTensor], bytes, float]:
        """The fetched values, the serialized RunMetadata, and the seconds that TensorFlow took.

        It empties `feeds`, and frees each tensor as early as it can, so that a large batch is not held twice.
        """
        api, names = self._api, list(feeds)
        with ExitStack() as cleanup, ExitStack() as fed:
            inputs = array(c_void_p, [self._make(feeds.pop(name), fed) for name in names])
            outputs = (c_void_p * len(fetches))()
            metadata, start = api.NewBuffer(), time.perf_counter()
            try:
                api.checked(
                    api.Run,
                    self._handle,
                    borrowed(options) if options else None,
                    *(_names(names), inputs, len(names)),
                    *(_names(fetches), outputs, len(fetches)),
                    *(_names(targets), len(targets)),
                    metadata,
                )
            finally:
                seconds, report = time.perf_counter() - start, api.take(metadata)
                for tensor in filter(None, outputs):
                    cleanup.callback(api.DeleteTensor, tensor)
            fed.close()
            return [self._read(tensor or 0) for tensor in outputs], report, seconds

    def _make(self, value: RawTensor, cleanup: ExitStack) -> int:
        api, data = self._api, value.data
        if isinstance(data, list):
            cleanup.callback(api.DeleteTensor, strings := self._strings.tensor(data, value.shape))
            return strings
        length = data.length if isinstance(data, FileSpan) else memoryview(data).nbytes
        tensor: int = api.AllocateTensor(value.dtype, array(c_int64, value.shape), len(value.shape), length)
        if not tensor or (length and not api.TensorData(tensor)):
            raise StatusError(OUT_OF_MEMORY, f"cannot allocate {length:,} bytes for an input")
        cleanup.callback(api.DeleteTensor, tensor)
        start = api.TensorData(tensor)
        if isinstance(data, FileSpan):
            with open(data.path, "rb") as file:
                file.seek(data.offset)
                file.readinto(_memory(start, length))
        elif length:
            _memory(start, length)[:] = data
        return tensor

    def _read(self, tensor: int) -> RawTensor:
        api = self._api
        dtype, start, length = api.TensorType(tensor), api.TensorData(tensor), api.TensorByteSize(tensor)
        shape = tuple(api.Dim(tensor, axis) for axis in range(api.NumDims(tensor)))
        if dtype != STRING:
            return RawTensor(dtype, shape, bytearray(_memory(start, length) if length else b""))
        return RawTensor(dtype, shape, self._strings.read(tensor))


def _memory(address: int, length: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * length).from_address(address)).cast("B")


def _names(names: Sequence[str]) -> object:
    return array(c_char_p, [name.encode() for name in names])
