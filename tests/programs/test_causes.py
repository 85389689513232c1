"""One channel of a random layer is made far too large, and the next layer undoes that. `--causes` names that layer,
and keeping it in float mends the conversion.
"""

import numpy as np
import tensorflow as tf
from graphs import saved_v2
from lite import in_litert

import tfinspect


def test_a_planted_channel_is_the_cause(seed):
    rng = np.random.default_rng(seed)
    depth, width = int(rng.integers(3, 7)), int(rng.integers(8, 24))
    kernels = [rng.normal(0, (2 / width) ** 0.5, (width, width)).astype("f4") for _ in range(depth)]
    rows, planted, channel = rng.normal(size=(40, width)).astype("f4"), rng.integers(depth - 1), rng.integers(width)
    kernels[planted][:, channel] = np.abs(kernels[planted][:, channel]) * 300
    kernels[planted + 1][channel] /= 300

    def network(_, value):
        for number, kernel in enumerate(kernels):
            with tf.name_scope(f"net/fc{number}"):
                value = tf.identity(tf.nn.relu(value @ kernel + 0.1) if number < depth - 1 else value @ kernel)
        return value

    converter = tf.lite.TFLiteConverter.from_saved_model(
        path := saved_v2(network, tf.TensorSpec((None, width), name="x"))
    )
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: [[rows]]
    with open("int8.tflite", "wb") as file:
        file.write(converter.convert())
    with tfinspect.load(path) as model:
        first = model.diff("int8.tflite", values=True, data=rows, causes=True)[0]
        assert (first.kind, first.layer) == ("cause", f"fc{planted}")
        if seed % 4:  # a conversion takes seconds
            return
        model.extract("mended.tflite", quantize="int8", data=rows, keep_float=[first.layer])
    expected, found = network(None, rows).numpy(), in_litert("mended.tflite", rows)[0]
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)
