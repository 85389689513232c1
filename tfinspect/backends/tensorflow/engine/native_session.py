"""A TensorFlow session, in the engine's process.

It uses the C API's name-based session calls. They take a GraphDef as it is, so a run pays for no shape inference
and folds nothing, and an extension that fails leaves the session as it was.
"""

import ctypes
import itertools
import time
from collections.abc import Sequence
from contextlib import ExitStack
from ctypes import c_char_p, c_int64, c_void_p

from tfinspect.backends.tensorflow.engine.capi import OUT_OF_MEMORY, Api, Deallocator, StatusError, array, borrowed
from tfinspect.backends.tensorflow.engine.messages import FileSpan, RawTensor
from tfinspect.process.shared import Lease, Span

STRING = 7
_CELL = 24  # bytes
_ALIGNMENT = 64


class Tensors:
    """Tensors over our memory. A variable may keep a fed one after its run, so that lives until TensorFlow is done."""

    def __init__(self, api: Api) -> None:
        self._api, self._numbers = api, itertools.count(1)
        self._living: dict[int, tuple[int, object]] = {}  # the dtype and the memory of each tensor, by its number
        self._deallocator = Deallocator(self._free)

    def over(self, memory: memoryview, dtype: int, shape: Sequence[int]) -> int:
        self._living[number := next(self._numbers)] = dtype, memory
        place = _address(memory), len(memory)
        return int(self._api.NewTensor(dtype, array(c_int64, shape), len(shape), *place, self._deallocator, number))

    def of_strings(self, texts: Sequence[bytes], shape: Sequence[int]) -> int:
        api, length = self._api, len(texts) * _CELL
        memory = memoryview(bytearray(length + _ALIGNMENT))
        cells = memory[-_address(memory) % _ALIGNMENT :][:length]
        for cell, text in zip(range(start := _address(cells), start + length, _CELL), texts, strict=True):
            api.StringInit(cell)
            api.StringCopy(cell, text, len(text))
        return self.over(cells, STRING, shape)

    def strings_in(self, tensor: int) -> list[bytes]:
        api, start = self._api, self._api.TensorData(tensor)
        cells = [start + index * _CELL for index in range(api.TensorElementCount(tensor))]
        return [ctypes.string_at(api.StringGetDataPointer(cell), api.StringGetSize(cell)) for cell in cells]

    def _free(self, start: int, length: int, number: int) -> None:
        if self._living[number][0] == STRING:
            for cell in range(start, start + length, _CELL):
                self._api.StringDealloc(cell)
        del self._living[number]


class NativeSession:
    def __init__(self, api: Api, tensors: Tensors, config: bytes, target: str) -> None:
        self._api, self._tensors = api, tensors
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
        self,
        feeds: dict[str, RawTensor],
        fetches: Sequence[str],
        targets: Sequence[str],
        options: bytes,
        lease: Lease | None,
    ) -> tuple[list[RawTensor], bytes, float]:
        """The fetched values, the serialized RunMetadata, and the seconds that TensorFlow took.

        It empties `feeds`, and frees each tensor as early as it can, so that a large batch is not held twice.
        """
        api, names = self._api, list(feeds)
        with ExitStack() as cleanup, ExitStack() as fed:
            inputs = array(c_void_p, [self._make(feeds.pop(name), lease, fed) for name in names])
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
            return [self._read(tensor or 0, lease) for tensor in outputs], report, seconds

    def _make(self, value: RawTensor, lease: Lease | None, cleanup: ExitStack) -> int:
        api, data = self._api, value.data
        if isinstance(data, list):
            cleanup.callback(api.DeleteTensor, strings := self._tensors.of_strings(data, value.shape))
            return strings
        if isinstance(data, Span):
            assert lease
            cleanup.callback(api.DeleteTensor, shared := self._tensors.over(lease.bytes_at(data), *value[:2]))
            return shared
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

    def _read(self, tensor: int, lease: Lease | None) -> RawTensor:
        api = self._api
        dtype, start, length = api.TensorType(tensor), api.TensorData(tensor), api.TensorByteSize(tensor)
        shape = tuple(api.Dim(tensor, axis) for axis in range(api.NumDims(tensor)))
        if dtype == STRING:
            return RawTensor(dtype, shape, self._tensors.strings_in(tensor))
        content = _memory(start, length) if length else memoryview(b"")
        return RawTensor(dtype, shape, (lease and lease.put(content)) or bytearray(content))


def _address(memory: memoryview) -> int:
    return ctypes.addressof((ctypes.c_ubyte * 0).from_buffer(memory))


def _memory(address: int, length: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * length).from_address(address)).cast("B")


def _names(names: Sequence[str]) -> object:
    return array(c_char_p, [name.encode() for name in names])
