"""Element types, held against TensorFlow's."""

import tensorflow as tf
from graphs import placeholder, write

import tfinspect
from tfinspect.tensors import dtypes


def test_dtype_numbers_are_tensorflows():
    known = [(dtype.name, dtype.as_datatype_enum) for dtype in tf.dtypes.as_dtype.__globals__["_INTERN_TABLE"].values()]
    assert len(known) > 40
    assert [(dtypes.from_number(number), number) for _, number in known] == known


def test_every_dtype_goes_in_and_out():
    names = [name for name in dtypes.NAMES if name not in ("resource", "variant")]
    known = [t for t in tf.dtypes.as_dtype.__globals__["_INTERN_TABLE"].values() if t.name in names]
    with tfinspect.load(write(lambda: [placeholder((None,), t.name, t) for t in known])) as model:
        feeds = {t.name: [b"\0\xff", "grün" * 20] if t.name == "string" else [0, 1] for t in known}
        results = dict(zip(feeds, model.eval(list(feeds), feeds), strict=True))
    assert results.pop("string").tolist() == [b"\0\xff", "grün".encode() * 20]
    for name, array in results.items():
        assert (array.dtype.name, array.astype(complex).tolist()) == (name.removeprefix("q"), [0, 1])
