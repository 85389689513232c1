"""The values of constants."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import graph_def, net, placeholder, session_values, write

import tfinspect


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "uint64", "bool", "complex64", "string"])
@pytest.mark.parametrize("shape", [(), (3,)])
def test_constants_decode_as_tensorflow_decodes_them(dtype, shape):
    stored = graph_def(lambda: tf.constant(b"a" if dtype == "string" else dtype == "bool" or 3, dtype, shape, "c"))
    array, wanted = tfinspect.load(write(stored)).op("c").attrs["value"].numpy(), session_values(stored, "c:0", {})
    assert (array.shape, array.tolist()) == (shape, np.asarray(wanted, array.dtype).tolist())


def test_large_constants_stay_in_the_file_until_needed():
    weights = np.random.default_rng(0).random((300, 300), np.float32)

    def build():
        product = tf.function(lambda x: tf.matmul(x, weights))(tf.matmul(placeholder((None, 300)), weights))
        tf.while_loop(lambda _: True, lambda v: [tf.matmul(v, weights)], [product], maximum_iterations=1, name="loop")

    stored, feeds = graph_def(build), {"x:0": np.ones((1, 300), np.float32)}
    with tfinspect.load(write(stored)) as model:
        assert model._opened.stored.graph_def.ByteSize() < 10_000
        last = model.op("loop").outputs[-1].name
        np.testing.assert_allclose(model.eval(last, feeds), session_values(stored, last, feeds), rtol=1e-5)
        write(net)
        with pytest.raises(tfinspect.RunError, match="changed after it was opened"):
            model.op("MatMul/b").attrs["value"].numpy()


@pytest.mark.parametrize(("content", "expected"), [(b"\1\2abc", [b"a", b"bc"]), (b"\200", None), (b"\1\5abc", None)])
def test_packed_strings_are_read_whole_or_refused(content, expected):
    graph = graph_def(lambda: tf.constant(["", ""], name="words"))
    graph.node[0].attr["value"].tensor.ClearField("string_val")
    graph.node[0].attr["value"].tensor.tensor_content = content
    with tfinspect.load(write(graph)) as model:
        if expected:
            assert model.weight_value("words").tolist() == session_values(graph, "words:0", {}).tolist() == expected
        else:
            with pytest.raises(tfinspect.ReadError, match="corrupt"):
                model.weight_value("words")
