"""The plain values that pass between TensorFlow's process and its parent."""

from pickle import PickleBuffer
from typing import NamedTuple

from tfinspect.process.shared import Span

Shape = tuple[int | None, ...] | None


class FileSpan(NamedTuple):
    path: str
    offset: int
    length: int

    def read(self) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            return file.read(self.length)


class RawTensor(NamedTuple):
    dtype: int
    shape: tuple[int, ...]
    data: bytes | bytearray | PickleBuffer | list[bytes] | FileSpan | Span  # a list holds strings


class ShapeStep(NamedTuple):
    """One op for shape inference. Its outputs take the next free slots, and later steps read them by number."""

    type: bytes  # empty for a source that has nothing but its hints
    attrs: tuple[tuple[bytes, bytes], ...]  # names and serialized AttrValues
    inputs: tuple[int | tuple[int, ...], ...]  # a slot, or a list of slots, for each argument
    dtypes: tuple[int, ...]
    hints: tuple[Shape, ...] = ()  # what the file says of each output
    opaque: bool = False  # infer its shapes, but let no later step compute its values


class Inferred(NamedTuple):
    shapes: list[Shape]  # by slot
    failures: dict[int, str]  # by step: why TensorFlow rejected it
    contradicted: dict[int, Shape]  # by slot: the hint that inference disagrees with
