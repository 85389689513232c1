"""Reading a FlatBuffer's tables, with every offset checked against the end of the file."""

import struct
from typing import Any

from tfinspect.formats.wire import Data

_LEAST_BUDGET = 1 << 20


class CorruptError(Exception):
    """The file contradicts its format. The message says how."""


class PastEndError(Exception):
    """The file refers to bytes that it does not have. The argument is the size that it would need."""


class Buffer:
    def __init__(self, data: Data) -> None:
        self.data = data
        self._budget = _LEAST_BUDGET + 4 * len(data)  # offsets may share a target, so a small file could expand forever

    def require(self, start: int, length: int) -> None:
        if start < 0:
            raise CorruptError("an offset points before its start")
        if start + length > len(self.data):
            raise PastEndError(start + length)

    def numbers(self, code: str, start: int, total: int = 1) -> tuple[Any, ...]:
        """`code` is that of `struct`, and decides the type."""
        self.require(start, total * struct.calcsize(code))
        self._budget -= total
        if self._budget < 0:
            raise CorruptError("its tables expand to far more than the file holds")
        return struct.unpack_from(f"<{total}{code}", self.data, start)

    def follow(self, position: int) -> int:
        """Where the offset at a position points."""
        return position + int(self.numbers("I", position)[0])


class Table:
    """Fields are known by their slots, which count from 0 in the order of the schema."""

    def __init__(self, buffer: Buffer, start: int) -> None:
        self._buffer, self._start = buffer, start
        layout = start - buffer.numbers("i", start)[0]
        size = buffer.numbers("H", layout)[0]
        if size < 4 or size % 2:
            raise CorruptError(f"the table at byte {start:,} has no valid layout")
        self._offsets = buffer.numbers("H", layout + 4, min(size // 2 - 2, 32))

    def place(self, slot: int) -> int:
        """Where a field is in the file, or 0 if it is absent."""
        offset = self._offsets[slot] if slot < len(self._offsets) else 0
        return offset and self._start + offset

    def number(self, slot: int, code: str, default: object = 0) -> Any:
        return self._buffer.numbers(code, place)[0] if (place := self.place(slot)) else default

    def span(self, slot: int, item_size: int = 1) -> tuple[int, int]:
        """Where a vector's items start, and how many it has. None of them is read."""
        if not (place := self.place(slot)):
            return 0, 0
        start = self._buffer.follow(place)
        total = self._buffer.numbers("I", start)[0]
        self._buffer.require(start + 4, total * item_size)
        return start + 4, total

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        return self._buffer.numbers(code, *self.span(slot))

    def text(self, slot: int) -> str:
        start, length = self.span(slot)
        self._buffer.require(start, length + 1)  # it ends with a zero
        return str(self._buffer.numbers("s", start, length)[0].decode(errors="replace"))

    def table(self, slot: int) -> "Table | None":
        return Table(self._buffer, self._buffer.follow(place)) if (place := self.place(slot)) else None

    def tables(self, slot: int) -> "list[Table]":
        start, total = self.span(slot, 4)
        return [Table(self._buffer, self._buffer.follow(start + 4 * index)) for index in range(total)]
