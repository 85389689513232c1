"""Memory that a child process shares with its parent, so that large arrays need not pass through the pipe."""

from __future__ import annotations

import functools
import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from tfinspect.tensors.arrays import Array

_LEAST_BYTES = 1 << 16  # a smaller array is quicker through the pipe


class Span(NamedTuple):
    """Some bytes of the shared memory. It starts at a page."""

    offset: int
    length: int


class Lease(NamedTuple):
    """What the child gets for one call: the way to the memory, and the spans that it may write."""

    path: str
    inode: int  # a later memory may have the same path
    free: list[Span]

    def bytes_at(self, span: Span) -> memoryview:
        return memoryview(_mapped(self.path, self.inode))[span.offset : span.offset + span.length]

    def put(self, data: memoryview) -> Span | None:
        """Copy `data` into a free span. None if it has to go through the pipe."""
        at = next((at for at, span in enumerate(self.free) if span.length >= len(data) >= _LEAST_BYTES), None)
        if at is None:
            return None
        (offset, length), taken = self.free[at], _in_pages(len(data))
        try:
            self.bytes_at(span := Span(offset, len(data)))[:] = data
        except OSError:
            return None
        self.free[at] = Span(offset + taken, length - taken)
        return span


@functools.lru_cache(maxsize=1)  # writing through a new mapping is several times as slow
def _mapped(path: str, inode: int) -> mmap.mmap:
    with open(path, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)


class SharedMemory:
    """The parent's side. A span is in use for as long as an array over it lives.

    Copy an array before a caller of the library gets it: a forked process would see its span being written again.
    """

    def __init__(self, descriptor: int, size: int) -> None:
        os.ftruncate(descriptor, size)  # a page takes memory only once it is written
        self._memory = mmap.mmap(descriptor, size)
        self._path, self._inode = f"/proc/{os.getpid()}/fd/{descriptor}", os.fstat(descriptor).st_ino
        self._used: weakref.WeakValueDictionary[Span, Array] = weakref.WeakValueDictionary()

    def lease(self) -> Lease:
        free, start = [], 0
        for offset, length in [*sorted(self._used), Span(len(self._memory), 0)]:
            free += [Span(start, offset - start)] * (offset > start)
            start = offset + _in_pages(length)
        return Lease(self._path, self._inode, free)

    def bytes_at(self, span: Span) -> Array:
        """What the child has put there."""
        import numpy as np

        array = self._used[span] = np.frombuffer(self._memory, np.uint8, span.length, span.offset)
        return array

    def span_of(self, array: Array) -> Span | None:
        """Where an array is, if it is the whole of what `bytes_at` gave, in the same order."""
        span = next((span for span, whole in self._used.items() if whole is array.base), None)
        return span if span and span.length == array.nbytes and array.flags.c_contiguous else None

    def release(self) -> None:
        """Give the unused pages back to the system, though the child still maps them."""
        for span in self.lease().free:
            with suppress(OSError):
                self._memory.madvise(mmap.MADV_REMOVE, *span)


@contextmanager
def shared_memory(size: int) -> Iterator[SharedMemory | None]:
    """None where it would not pay, or the system has none: it needs Linux, and may be past a `ulimit`."""
    with ExitStack() as cleanup:
        memory = None
        with suppress(OSError):
            if size >= _LEAST_BYTES and hasattr(os, "memfd_create"):
                cleanup.callback(os.close, descriptor := os.memfd_create("tfinspect"))
                memory = SharedMemory(descriptor, _in_pages(size))
                cleanup.callback(memory.release)
        yield memory


def _in_pages(length: int) -> int:
    return length + -length % mmap.PAGESIZE
