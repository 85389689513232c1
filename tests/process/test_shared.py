"""Memory that is shared with a child. Here one process plays both sides."""

import os
import sys

import numpy as np
import pytest

from tfinspect.process.shared import shared_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems use the pipe")


@pytest.mark.parametrize("seed", range(5))
def test_a_living_array_is_never_overwritten(seed):
    rng, living, placed = np.random.default_rng(seed), [], 0
    with shared_memory(2 << 20) as memory:
        for _ in range(200):
            lease = memory.lease()
            for _ in range(rng.integers(1, 4)):
                content = rng.integers(0, 256, rng.integers(60_000, 400_000), np.uint8)
                if span := lease.put(content.data):
                    living.append((memory.bytes_at(span)[7:], content[7:]))  # a view keeps the whole span
                    placed += 1
            living = [each for each in living if rng.random() < 0.7]
            assert all(np.array_equal(*each) for each in living)
    assert placed > 200
    assert all(np.array_equal(*each) for each in living)


def test_only_a_whole_array_in_its_own_order_is_fed_from_its_place():
    with shared_memory(1 << 20) as memory:
        span = memory.lease().put(memoryview(bytes(1 << 18)))
        square = memory.bytes_at(span).view("f4").reshape(256, 256)
        assert [memory.span_of(each) for each in (square, square.T, square[1:], square.copy())] == [span, *[None] * 3]


def test_its_pages_are_freed_while_the_child_still_maps_them():
    with shared_memory(1 << 20) as memory:
        lease = memory.lease()
        lease.put(memoryview(b"x" * (1 << 20)))
        descriptor = os.open(lease.path, os.O_RDONLY)
        assert os.fstat(descriptor).st_blocks
    assert os.fstat(descriptor).st_blocks == 0
    os.close(descriptor)
