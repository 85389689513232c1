"""In every format, a layer's value is Keras's own, or is refused."""

import numpy as np
import pytest
import tensorflow as tf
from programs import keras_models
from programs.keras_models import FORMATS, D, T
from tensorflow.lite.python.convert_phase import ConverterError

import tfinspect


def is_same(ours, theirs, any_layout):
    if any_layout and ours.shape != theirs.shape:
        ours, theirs = np.sort(ours, axis=None), np.sort(theirs, axis=None)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_layers_have_the_values_of_keras(seed):
    library, model, calls = keras_models.generate(seed)
    format, x = FORMATS[seed // 2 % len(FORMATS)], np.random.default_rng(seed).uniform(-1, 1, (1, T, D)).astype("f4")
    x[:, -1] = 0  # a step for Masking to hide
    flat = iter(tf.nest.flatten(library.Model(model.input, [each for call in calls for each in call.tensors])(x)))
    truths = {}
    for call in calls:
        truths.setdefault(call.layer, []).append([np.asarray(next(flat)) for _ in call.tensors])
    try:
        path = keras_models.save(model, format, f"model.{format}")
    except ConverterError:
        pytest.skip("the converter does not take this model")
    is_keras_file = format in ("keras", "h5")
    with tfinspect.load(path) as opened:
        feeds, summary = {opened.io().inputs[0].name: x}, opened.summary()
        rows = {row.name: row for row in summary}
        for layer, own in truths.items():
            try:
                found = opened.eval([f"layer:{layer.name}"], feeds)
            except tfinspect.UsageError:
                assert not is_keras_file
                assert format == "tflite" or not layer.trainable_weights or layer.name.startswith("a")
                continue
            if is_keras_file:
                assert any(all(map(is_same, found, call, [False] * 3)) and len(found) == len(call) for call in own)
            for value in (value for value in found if value.dtype != bool):  # a mask may come along
                assert any(is_same(value, truth, format == "tflite") for call in own for truth in call), layer.name
            if (row := rows.get(layer.name)) and format not in ("pb", "tflite"):
                assert row.parameters == layer.count_params()
                assert row.kind == type(layer).__name__ or not is_keras_file
        assert summary.macs in (None, sum(call.macs for call in calls))
