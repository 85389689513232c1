"""The ctypes binding to TensorFlow's C API."""

import ctypes
import os
import sys
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

Foreign = Any  # a C function, pointer or structure, for which ctypes has no static type

OUT_OF_MEMORY = 8  # a status code


class StatusError(Exception):
    """A TF_Status that is not OK. The arguments are its code and its message."""

    def __str__(self) -> str:
        return str(self.args[1])


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t), ("deallocator", c_void_p))


class NativeOutput(ctypes.Structure):
    """TF_Output."""

    _fields_ = (("operation", c_void_p), ("index", c_int))


_SET_TF32 = "_ZN3tsl32enable_tensor_float_32_executionEb"
_GET_TF32 = "_ZN3tsl33tensor_float_32_execution_enabledEv"

Deallocator = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)  # of a tensor's data: its start and its length

_P = c_void_p
_BUFFER = POINTER(Buffer)
_PROTOTYPES: dict[str, tuple[object, ...]] = {  # the result, then the arguments
    "Version": (c_char_p,),
    "NewStatus": (_P,),
    "SetStatus": (None, _P, c_int, c_char_p),
    "GetCode": (c_int, _P),
    "Message": (c_char_p, _P),
    "NewBuffer": (_BUFFER,),
    "DeleteBuffer": (None, _BUFFER),
    "GetAllOpList": (_BUFFER,),
    "GetRegisteredKernelsForOp": (_BUFFER, c_char_p, _P),
    "LoadLibrary": (_P, c_char_p, _P),
    "GetOpList": (Buffer, _P),
    "AllocateTensor": (_P, c_int, _P, c_int, c_size_t),
    "NewTensor": (_P, c_int, _P, c_int, _P, c_size_t, Deallocator, _P),
    "DeleteTensor": (None, _P),
    "TensorType": (c_int, _P),
    "NumDims": (c_int, _P),
    "Dim": (c_int64, _P, c_int),
    "TensorData": (_P, _P),
    "TensorByteSize": (c_size_t, _P),
    "TensorElementCount": (c_int64, _P),
    "StringInit": (None, _P),
    "StringCopy": (None, _P, c_char_p, c_size_t),
    "StringDealloc": (None, _P),
    "StringGetDataPointer": (_P, _P),
    "StringGetSize": (c_size_t, _P),
    "NewGraph": (_P,),
    "DeleteGraph": (None, _P),
    "NewImportGraphDefOptions": (_P,),
    "DeleteImportGraphDefOptions": (None, _P),
    "ImportGraphDefOptionsSetValidateColocationConstraints": (None, _P, ctypes.c_ubyte),
    "GraphImportGraphDef": (None, _P, _BUFFER, _P, _P),
    "GraphOperationByName": (_P, _P, c_char_p),
    "OperationNumOutputs": (c_int, _P),
    "GraphGetTensorNumDims": (c_int, _P, NativeOutput, _P),
    "GraphGetTensorShape": (None, _P, NativeOutput, _P, c_int, _P),
    "GraphSetTensorShape": (None, _P, NativeOutput, _P, c_int, _P),
    "NewOperation": (_P, _P, c_char_p, c_char_p),
    "AddInput": (None, _P, NativeOutput),
    "AddInputList": (None, _P, _P, c_int),
    "SetAttrType": (None, _P, c_char_p, c_int),
    "SetAttrShape": (None, _P, c_char_p, _P, c_int),
    "SetAttrValueProto": (None, _P, c_char_p, c_char_p, c_size_t, _P),
    "FinishOperation": (_P, _P, _P),
    "NewSessionOptions": (_P,),
    "DeleteSessionOptions": (None, _P),
    "SetTarget": (None, _P, c_char_p),
    "SetConfig": (None, _P, c_char_p, c_size_t, _P),
    "NewDeprecatedSession": (_P, _P, _P),
    "CloseDeprecatedSession": (None, _P, _P),
    "DeleteDeprecatedSession": (None, _P, _P),
    "ExtendGraph": (None, _P, c_char_p, c_size_t, _P),
    "Run": (None, _P, _BUFFER, _P, _P, c_int, _P, _P, c_int, _P, c_int, _BUFFER, _P),
    "DeprecatedSessionListDevices": (_P, _P, _P),
    "DeleteDeviceList": (None, _P),
    "DeviceListCount": (c_int, _P),
    "DeviceListName": (c_char_p, _P, c_int, _P),
    "DeviceListType": (c_char_p, _P, c_int, _P),
    "DeviceListMemoryBytes": (c_int64, _P, c_int, _P),
}


class Api:
    """The C functions, as attributes without their `TF_`, and one status to pass to them."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self._libraries = list(map(_loaded_lazily, paths))
        self.status = self.NewStatus()

    def __getattr__(self, name: str) -> Foreign:
        function = next((getattr(one, f"TF_{name}") for one in self._libraries if hasattr(one, f"TF_{name}")), None)
        if function is None:
            raise OSError(f"its C library lacks TF_{name}")
        function.restype, *arguments = _PROTOTYPES[name]
        function.argtypes = arguments
        setattr(self, name, function)
        return function

    def checked(self, function: Foreign, *args: Foreign) -> Foreign:
        """Call a function whose last argument is a status."""
        result = function(*args, self.status)
        if code := self.GetCode(self.status):
            message = self.Message(self.status).decode(errors="replace")
            self.SetStatus(self.status, 0, b"")
            raise StatusError(code, message)
        return result

    def take(self, buffer: Foreign) -> bytes:
        """The content of a TF_Buffer, which is then freed."""
        content = ctypes.string_at(buffer.contents.data, buffer.contents.length)
        self.DeleteBuffer(buffer)
        return content

    def load_ops(self, path: str) -> bytes:
        """Load a library of custom ops, and return its OpList."""
        for own in self.paths:  # such libraries often count on finding TensorFlow's symbols without linking to it
            ctypes.CDLL(own, ctypes.RTLD_GLOBAL)
        ops = self.GetOpList(self.checked(self.LoadLibrary, os.fsencode(path)))
        return ctypes.string_at(ops.data, ops.length)

    def allow_tf32(self, allowed: bool) -> bool | None:
        """Set whether a GPU may round float32 products to 10 bits. Returns the setting that TensorFlow reports.

        The C API has no call for this. None where the C++ functions have other names: on Windows, which has no GPUs.
        """
        for library in self._libraries:
            if hasattr(library, _SET_TF32):
                library[_SET_TF32](ctypes.c_bool(allowed))
                read = library[_GET_TF32]
                read.restype = ctypes.c_bool
                return bool(read())
        return None


def _loaded_lazily(path: str) -> ctypes.CDLL:
    """`CDLL` binds every symbol at once, which is nearly half the time of loading. It still reports a failure."""
    if sys.platform != "linux":
        return ctypes.CDLL(path, ctypes.RTLD_LOCAL)
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype, dlopen.argtypes = c_void_p, (c_char_p, c_int)
    return ctypes.CDLL(path, ctypes.RTLD_LOCAL, dlopen(os.fsencode(path), os.RTLD_LAZY | os.RTLD_LOCAL))


def borrowed(data: bytes) -> Foreign:
    """A TF_Buffer over `data`, which the caller keeps alive."""
    return ctypes.byref(Buffer(ctypes.cast(c_char_p(data), c_void_p), len(data), None))


def array(kind: Foreign, items: Sequence[Foreign]) -> Foreign:
    return (kind * len(items))(*items)
