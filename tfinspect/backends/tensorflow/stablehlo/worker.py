"""What runs in jaxlib's process. MLIR aborts on some damaged bytecode, and writes to stderr."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tfinspect.backends.tensorflow.stablehlo.blocks import Block, Place
from tfinspect.tensors.shapes import Shape

_VERSION = re.compile(rb"StableHLO_v(\d+\.\d+\.\d+)")  # in the header of the bytecode
_SHOWN_ELEMENTS = 16


class Worker:
    def __init__(self) -> None:
        from jaxlib.mlir.dialects import stablehlo

        from tfinspect.backends.tensorflow.stablehlo.mlir import editing, reading

        self._stablehlo, self._editing, self._reading = stablehlo, editing, reading

    def functions(self, content: bytes) -> dict[str, Block]:
        with self._parsed(content) as module:
            return dict(self._reading.read_functions(module))

    def text(self, content: bytes) -> str:
        with self._parsed(content) as module:
            return str(module.operation.get_asm(large_elements_limit=_SHOWN_ELEMENTS))

    def shapes(self, content: bytes, places: Sequence[Place], inputs: Sequence[Shape]) -> list[Shape]:
        with self._parsed(content) as module:
            return list(self._editing.refined_shapes(module, places, inputs))

    def returning(self, content: bytes, places: Sequence[Place]) -> bytes:
        with self._parsed(content) as module:
            self._editing.add_results(module, places)
            return bytes(self._stablehlo.serialize_portable_artifact(module, _version(content), True))  # keep Shardy

    @contextmanager
    def _parsed(self, content: bytes) -> Iterator[Any]:
        from jaxlib.mlir import ir
        from jaxlib.mlir.dialects import chlo, sdy, stablehlo

        version = _version(content)
        if stablehlo.get_smaller_version(version, stablehlo.get_current_version()) != version:
            raise ValueError(f"StableHLO {version} is too new")
        with ir.Context() as context, ir.Location.unknown():
            for dialect in (stablehlo, chlo, sdy):
                dialect.register_dialect(context)
            yield stablehlo.deserialize_portable_artifact(context, content)


def _version(content: bytes) -> str:
    return str(_VERSION.findall(content[:64])[0].decode())
