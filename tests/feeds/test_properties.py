"""Seeded properties of feeds. `--hypothesis-profile=long` fuzzes for longer."""

import contextlib
import io
import warnings
from pathlib import Path

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from strategies import mutated

import tfinspect
from tfinspect.feeds.parse import array_for
from tfinspect.feeds.slot import FeedText, Reading, Slot
from tfinspect.tensors import dtypes


def saved(save, array):
    save(file := io.BytesIO(), array)
    return file.getvalue()


FEEDS = (
    b'a;b\r\n1,5;"2"\n\n-3;4e2\n',
    b"1,2.5\n3,4\n",
    b'{"inputs": [[1, 2.5e3], [true, "NaN"]]}',
    b"[(1, -2j), [b'a', {'b64': 'YQ=='}]]",
    saved(np.save, np.eye(2)),
    saved(np.savez, np.eye(2)),
)


@given(
    mutated(*FEEDS),
    st.sampled_from(["", ".csv", ".json", ".npy", ".txt", ".png"]),
    st.sampled_from(["float32", "int64", "uint8", "bool", "string", "complex64", "bfloat16"]),
    st.sampled_from([None, (), (None,), (None, 2), (1, 2, 2)]),
)
def test_a_damaged_feed_fits_or_is_refused(data, suffix, dtype, shape):
    Path(f"feed{suffix}").write_bytes(data)
    text = f"@feed{suffix}" if suffix else data.decode(errors="surrogateescape")
    with contextlib.suppress(tfinspect.UsageError), warnings.catch_warnings():
        warnings.simplefilter("error")
        array = array_for(FeedText(text), Slot("x", dtypes.named(dtype), shape), Reading())
        assert (array.dtype, tf.TensorShape(shape).is_compatible_with(array.shape)) == (dtypes.named(dtype).numpy, True)
