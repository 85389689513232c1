"""Pictures against tf.image and Keras, and sounds against tf.audio."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, write
from PIL import Image

import tfinspect


def fed(shape, file, **how):
    with tfinspect.load(write(lambda: placeholder(shape) * 1)) as model:
        return model.read_feeds({"x": f"@{file}"}, **how)[0].array


@pytest.mark.parametrize("seed", range(12))
def test_a_picture_is_prepared_as_tensorflow_does(seed):
    rng = np.random.default_rng(seed)
    pixels, size = rng.integers(0, 256, (*rng.integers(4, 40, 2), 3), np.uint8), tuple(map(int, rng.integers(4, 40, 2)))
    Image.fromarray(pixels).save("picture.png")
    how = {
        "resizer": "tensorflow",
        "channels": "bgr",
        "pixel_range": (0, 1),
        "pixel_mean": "0.1,0.2,0.3",
        "pixel_std": 2,
    }
    wanted = (tf.image.resize(pixels, size)[..., ::-1] / 255 - [0.1, 0.2, 0.3]) / 2
    np.testing.assert_allclose(fed((1, *size, 3), "picture.png", **how)[0], wanted, atol=1e-5)
    cropped = tf.keras.preprocessing.image.smart_resize(pixels.astype("f4"), size)
    np.testing.assert_allclose(
        fed((1, *size, 3), "picture.png", resizer="tensorflow", resize="crop")[0], cropped, atol=1e-2
    )


def test_padding_is_black_and_even():
    Image.new("L", (4, 2), 200).save("wide.png")
    assert fed((1, 4, 4, 1), "wide.png", resize="pad")[0, :, 0, 0].tolist() == [0, 200, 200, 0]


def test_what_a_picture_loses_is_said(run):
    Image.fromarray(np.full((2, 2), 60_000, np.uint16)).save("deep.png")
    Image.fromarray(np.dstack([np.zeros((2, 2, 3)), np.eye(2) * 255]).astype(np.uint8)).save("ink.png")
    path = write(lambda: placeholder((1, 2, 2, 3)) * 1)
    assert run("eval", path, "-f", "x=@deep.png").fails(0, "16 bits")
    assert run("eval", path, "-f", "x=@ink.png").fails(0, "blank")
    assert run("eval", path, "-f", "x=@ink.png", "--pixel-std", "0").fails(2, "std")


def test_a_sound_is_mixed_but_never_cut():
    wav = tf.audio.encode_wav(np.random.default_rng(0).uniform(-1, 1, (6, 2)).astype("f4"), 8000)
    Path("sound.wav").write_bytes(wav.numpy())
    frames = tf.audio.decode_wav(wav).audio.numpy()
    for shape, wanted in (
        ((1, 6, 2), frames),
        ((1, 2, 6), frames.T),
        ((None, None), frames.mean(1)),
        ((1, 6, 1), frames.mean(1, keepdims=True)),
    ):
        np.testing.assert_array_equal(fed(shape, "sound.wav")[0], wanted)
    with pytest.raises(tfinspect.UsageError, match="6 samples"):
        fed((1, 4), "sound.wav")


def test_labels_must_fit_and_blank_lines_are_none(run):
    command = ("eval", write(lambda: placeholder((1, 2)) * 1), "-f", "x=[[1,2]]", "--labels", "labels.txt", "--json")
    Path("labels.txt").write_text("\ncat \r\n\r\ndog\t\n\n")
    assert [each["label"] for each in run(*command).json[0]["top"][0]] == ["dog", "cat"]
    Path("labels.txt").write_text("a\nb\nc\n")
    assert run(*command).fails(2, "3 labels", "2 classes")
