"""Seeded Keras 2 and 3 models whose layers are shared, nested, fused or named like each other and like ops."""

import random
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

FORMATS = ("keras", "h5", "export", "saved", "pb", "tflite")
NAMES = (
    *("a", "a_1", "a_2", "a_1_1", "a_3", "b_1", "b_2", "add"),
    *("Relu", "kernel", "bias", "MatMul", "dense_1", "while", "map", "conv2d", "model"),
)

T, D = 3, 4  # each step takes and gives the shape (batch, T, D)


class Call(NamedTuple):
    layer: object
    tensors: list
    macs: int


def generate(seed):
    """A model, and each call of a layer in it. Odd seeds use Keras 2."""
    rng, library = random.Random(seed), tf_keras if seed % 2 else keras
    library.backend.clear_session()
    library.utils.set_random_seed(seed)
    layers, calls, unary, taken = library.layers, [], [], {"x"}
    names = rng.sample(NAMES, len(NAMES)) if rng.random() < 0.4 else []

    def new(kind, *args, **options):
        while True:
            layer = kind(*args, **options, **({"name": names.pop()} if names and rng.random() < 0.7 else {}))
            if layer.name not in taken and rng.random() > 0.15:  # one that is dropped leaves a gap in the numbers
                taken.add(layer.name)
                return layer

    def call(layer, *args, macs=0):
        result = layer(*args)
        calls.append(Call(layer, tf.nest.flatten(result), macs))
        return result

    def plain(layer, macs=0):
        unary.append((layer, macs))
        return lambda x: call(layer, x, macs=macs)

    def nested(**named):
        return library.Sequential([library.Input((T, D)), layers.Dense(D), layers.Dense(D, "tanh")], **named)

    def spread(x):
        return call(new(layers.RepeatVector, T), x)

    dense, lstm = T * D * D, T * 8 * D * D
    steps = [
        *[lambda x: plain(new(layers.Dense, D, rng.choice([None, "tanh", "relu"])), dense)(x)] * 5,
        *[lambda x: plain(*rng.choice(unary))(x) if unary else x] * 3,  # a shared layer
        *[lambda x: (twice := plain(new(layers.Dense, D), dense))(call(new(layers.Add), [twice(x), x]))] * 2,
        lambda x: plain(early.pop(), dense)(x) if early else x,  # made before others, called after them
        lambda x: plain(new(layers.Conv1D, D, 2, padding="same"), 2 * dense)(x),
        *[lambda x: plain(new(layers.Activation, rng.choice(["relu", "relu", "sigmoid", "linear"])))(x)] * 2,
        lambda x: plain(new(layers.Dropout, 0.5))(x),
        lambda x: plain(new(layers.Identity))(x),
        *[lambda x: plain(new(rng.choice([layers.BatchNormalization, layers.LayerNormalization])))(x)] * 2,
        lambda x: plain(new(layers.Rescaling, 0.5, 1.0))(x),
        lambda x: plain(new(layers.Normalization, mean=1.0, variance=4.0))(x),
        lambda x: plain(new(layers.Masking))(x),
        lambda x: plain(new(nested), 2 * dense)(x),
        lambda x: plain(new(layers.TimeDistributed, layers.Dense(D)), dense)(x),
        lambda x: call(new(rng.choice([layers.Add, layers.Multiply, layers.Maximum])), [x, rng.choice(values)]),
        lambda x: call(new(layers.Dense, D), call(new(layers.Concatenate), [x, rng.choice(values)]), macs=2 * dense),
        lambda x: call(new(layers.LSTM, D, return_sequences=True, return_state=True), x, macs=lstm)[0],
        lambda x: spread(call(new(layers.LSTM, D, return_state=True), x, macs=lstm)[2]),
        lambda x: spread(call(new(layers.GRU, D), x, macs=6 * dense)),
        lambda x: plain(new(layers.Bidirectional, layers.SimpleRNN(D // 2, return_sequences=True)), 3 * dense // 2)(x),
        lambda x: call(new(layers.MultiHeadAttention, 2, 2), x, rng.choice(values), macs=4 * dense + 2 * T * T * D),
        lambda x: spread(call(new(layers.GlobalAveragePooling1D), x)),
    ]
    early = [new(layers.Dense, D) for _ in range(rng.randrange(3))]
    values = [library.Input((T, D), batch_size=rng.choice([None, 1]), name="x")]
    for _ in range(rng.randint(2, 7)):
        values.append(rng.choice(steps)(values[-1]))
    last = new(layers.Dense, 2, rng.choice([None, None, "relu", "softmax"]))
    model = library.Model(values[0], call(last, values[-1], macs=T * D * 2))
    for weight in model.trainable_weights:
        weight.assign(np.random.default_rng(rng.randrange(2**32)).uniform(-1, 1, weight.shape).astype("f4"))
    return library, model, calls


def save(model, format, path):
    if format in ("keras", "h5"):
        model.save(path)
    elif format == "export":
        model.export(path)
    elif format == "saved":
        tf.saved_model.save(model, path)
    else:
        function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec(model.input_shape, name="x"))
        if format == "pb":
            data = convert_variables_to_constants_v2(function).graph.as_graph_def().SerializeToString()
        else:
            data = tf.lite.TFLiteConverter.from_keras_model(model).convert()
        with open(path, "wb") as file:
            file.write(data)
    return path
