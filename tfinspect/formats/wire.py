"""Walking protobuf's wire format, to step over weights that parsing would copy."""

from collections.abc import Callable, Iterator
from mmap import mmap

from tfinspect.base import limits
from tfinspect.base.errors import LimitError

Data = bytes | mmap
Field = tuple[int, int, int, int, int]  # number, wire type, start of the tag, start and end of the payload

LENGTH_DELIMITED = 2
LARGE = 16 * 1024  # the size from which a tensor's content stays in the file
_FIXED = {1: 8, 5: 4}
_GROUP_START, _GROUP_END = 3, 4
_NODE_TAG = 1 << 3 | LENGTH_DELIMITED  # of a GraphDef's nodes
_DEEPEST_GROUP = 100  # as in protobuf's own parsers

# The fields that lead from each kind of file to a tensor's content.
_ROUTES: dict[str, dict[int, str]] = {
    "SavedModel": {2: "MetaGraphDef"},
    "MetaGraphDef": {2: "GraphDef"},
    "GraphDef": {1: "NodeDef", 2: "Library"},
    "Library": {1: "FunctionDef"},
    "FunctionDef": {3: "NodeDef"},
    "NodeDef": {5: "AttrEntry"},
    "AttrEntry": {2: "AttrValue"},
    "AttrValue": {8: "TensorProto"},
    "TensorProto": {4: "content"},
}


class WireError(Exception):
    """The bytes are not a protobuf message."""


class CutShortError(WireError):
    """A field runs past the end of its message, to `expected_end` if that is known."""

    def __init__(self, expected_end: int | None = None) -> None:
        self.expected_end = expected_end


def varint(data: Data, at: int, end: int) -> tuple[int, int]:
    """The number at `at`, and the position after it."""
    value = shift = 0
    while at < end:
        byte = data[at]
        at += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, at
        shift += 7
        if shift > 63:
            raise WireError
    raise CutShortError


def varints(data: bytes, total: int) -> tuple[list[int], int]:
    """The first `total` numbers in `data`, and the position after them."""
    numbers, at = [], 0
    for _ in range(total):
        number, at = varint(data, at, len(data))
        numbers.append(number)
    return numbers, at


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def fields(data: Data, at: int, end: int, clip: bool = False) -> Iterator[Field]:
    """The fields of the message in data[at:end]. With `clip`, one that runs past the end is cut there.

    A group is stepped over with all that it holds. TensorFlow's messages have none, so it is an unknown field.
    """
    groups: list[int] = []  # the numbers of those that are open
    while at < end:
        start, tag = at, data[at]
        if tag < 128:
            at += 1
        else:
            tag, at = varint(data, at, end)
        kind = tag & 7
        if tag < 8 or tag >> 32:
            raise WireError
        if kind == LENGTH_DELIMITED:
            length, at = varint(data, at, end)
            stop = at + length
        elif kind == 0:
            stop = varint(data, at, end)[1]
        elif kind in _FIXED:
            stop = at + _FIXED[kind]
        elif kind == _GROUP_START and len(groups) < _DEEPEST_GROUP:
            groups.append(tag >> 3)
            continue
        elif kind == _GROUP_END and groups and groups.pop() == tag >> 3:
            continue
        else:
            raise WireError
        if stop > end and not clip:
            raise CutShortError(stop)
        if not groups:
            yield tag >> 3, kind, start, at, min(stop, end)
        at = stop
    if groups and not clip:
        raise CutShortError


class Slimmer:
    """Copies a message without its large tensor contents. `stand_in(offset, length)` gives what replaces each."""

    def __init__(self, data: Data, stand_in: Callable[[int, int], bytes], large: int = LARGE) -> None:
        self._data, self._stand_in, self._large = data, stand_in, large
        self._nodes = 0

    def slim(self, message: str, at: int, end: int) -> bytes:
        """The message in data[at:end], whose type is the key `message` of `_ROUTES`."""
        if message == "content":
            return self._stand_in(at, end - at)
        data, route = self._data, _ROUTES[message]
        parts, fields_of = [], self._graph_fields if message == "GraphDef" else fields
        for number, kind, start, payload, stop in fields_of(data, at, end):
            if number not in route or kind != LENGTH_DELIMITED:
                continue
            self._nodes += route[number] == "NodeDef"
            if self._nodes > limits.STORED_OPS:
                raise too_many_ops()
            if stop - payload >= self._large:
                try:
                    inner = self.slim(route[number], payload, stop)
                except CutShortError:
                    raise WireError from None  # the file is whole, so this is damage
                parts += [data[at:start], encode_varint(number << 3 | kind), encode_varint(len(inner)), inner]
                at = stop
        return b"".join([*parts, data[at:end]])

    def _graph_fields(self, data: Data, at: int, end: int) -> Iterator[Field]:
        """As `fields`, but small nodes, which are nearly all that a large graph has, are only counted."""
        while at < end:
            left, last, large = limits.STORED_OPS - self._nodes, end - 2, self._large
            while at < last and data[at] == _NODE_TAG and left > 0:
                length, stop = data[at + 1], at + 2
                if length > 127:
                    length, stop = length - 128 + (data[stop] << 7), stop + 1
                if length >= large or length >> 14 or stop + length > end:
                    break
                at, left = stop + length, left - 1
            self._nodes = limits.STORED_OPS - left
            if (field := next(fields(data, at, end), None)) is None:
                return
            yield field
            at = field[-1]


def too_many_ops() -> LimitError:
    return LimitError(f"The file stores more than {limits.STORED_OPS:,} ops, the limit. Export a smaller part of it.")
