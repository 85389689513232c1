"""Make the sample models: python sample_graphs/make.py

The digits are drawn here, in Pillow's built-in font, so the training data needs no download.
"""

import shutil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).parent
SIDE = 16
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
v1 = tf.compat.v1


def draw_digit(digit: int, random: np.random.Generator) -> Image.Image:
    large = Image.new("L", (SIDE * 4, SIDE * 4))
    font = ImageFont.load_default(random.uniform(46, 66))
    place = tuple(random.uniform(27, 37, 2))
    ImageDraw.Draw(large).text(place, str(digit), 255, font, "mm", stroke_width=int(random.integers(0, 3)))
    return large.rotate(random.uniform(-15, 15)).resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def digits(total: int, seed: int) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    labels = random.integers(0, 10, total)
    images = np.stack([np.asarray(draw_digit(label, random), np.float32) for label in labels])
    return np.clip(images + random.normal(0, 12, images.shape), 0, 255)[..., None].astype(np.float32), labels


def trained_classifier() -> Any:
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((SIDE, SIDE, 1), name="image"),
            keras.layers.Rescaling(1 / 255, name="scale"),
            keras.layers.Conv2D(8, 3, padding="same", activation="relu", name="conv1"),
            keras.layers.MaxPool2D(name="pool1"),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu", name="conv2"),
            keras.layers.MaxPool2D(name="pool2"),
            keras.layers.Flatten(name="flatten"),
            keras.layers.Dense(10, activation="softmax", name="dense"),
        ],
        name="digits",
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(*digits(6000, seed=0), epochs=8, verbose=0)
    print("accuracy on 1,000 new digits:", model.evaluate(*digits(1000, seed=1), verbose=0)[1])
    return model


def write_frozen(layers: list[Any]) -> None:
    """The same network as a TensorFlow 1 program would have frozen it."""
    with tf.Graph().as_default() as graph:
        value = tf.divide(v1.placeholder(tf.float32, (None, SIDE, SIDE, 1), "image"), 255, "scale")
        for number, (kernel, bias) in enumerate(layers[:2], 1):
            with tf.name_scope(f"conv{number}"):
                value = tf.nn.conv2d(value, tf.constant(kernel, name="kernel"), 1, "SAME")
                value = tf.nn.relu(tf.nn.bias_add(value, tf.constant(bias, name="bias")))
            value = tf.nn.max_pool2d(value, 2, 2, "VALID", name=f"pool{number}")
        kernel, bias = layers[2]
        value = tf.reshape(value, (-1, len(kernel)), "flatten")
        with tf.name_scope("dense"):
            value = tf.nn.bias_add(tf.matmul(value, tf.constant(kernel, name="kernel")), tf.constant(bias, name="bias"))
        tf.nn.softmax(value, name="probabilities")
    (HERE / "digits.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_int8(folder: str = "digits_keras", name: str = "digits_int8.tflite") -> None:
    converter = tf.lite.TFLiteConverter.from_saved_model(str(HERE / folder))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in digits(200, seed=2)[0])
    (HERE / name).write_bytes(converter.convert())


def write_uneven(model: Any) -> None:
    """The same classifier with one channel of conv2 300 times as large, which the next layer undoes. int8 ruins it."""
    (kernel, bias), following = model.get_layer("conv2").weights, model.get_layer("dense").kernel
    scale = np.where(np.arange(16) == np.argmax(kernel.numpy().sum((0, 1, 2))), 300, 1).astype(np.float32)
    kernel.assign(kernel * scale)
    bias.assign(bias * scale)
    following.assign(following / np.tile(scale, 16)[:, None])
    shutil.rmtree(HERE / "uneven", ignore_errors=True)
    model.export(HERE / "uneven", verbose=False)
    write_int8("uneven", "uneven_int8.tflite")


def write_labelled() -> None:
    images, labels = digits(200, seed=3)
    np.savez_compressed(HERE / "digits.npz", images=images.round().astype(np.uint8), labels=labels)


def write_mood() -> None:
    """A score for a sentence: a table gives each word a weight, and a loop lets earlier words fade."""
    weights = {"good": 1.0, "great": 2.0, "fine": 0.5, "bad": -1.0, "awful": -2.0, "slow": -0.5}
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([*weights], [*weights.values()]), 0.0)
    module.decay = tf.Variable(0.5, name="decay")

    def score(words: Any) -> dict[str, Any]:
        values = tf.identity(module.table.lookup(words), "weights")

        def step(index: Any, total: Any) -> tuple[Any, Any]:
            return index + 1, tf.add(total * module.decay, values[index], "running")

        total = tf.while_loop(lambda index, _: index < tf.size(words), step, (0, 0.0), name="loop")[1]
        return {"score": total, "mood": tf.cond(total >= 0, lambda: tf.constant("glad"), lambda: tf.constant("sad"))}

    traced = tf.function(score, input_signature=[tf.TensorSpec([None], tf.string, "words")], autograph=False)
    tf.saved_model.save(module, str(HERE / "mood"), traced)


def main() -> None:
    for folder in ("digits_keras", "mood"):
        shutil.rmtree(HERE / folder, ignore_errors=True)
    model = trained_classifier()
    model.export(HERE / "digits_keras", verbose=False)
    write_frozen([layer.get_weights() for layer in model.layers if layer.weights])
    write_int8()
    write_uneven(model)
    write_labelled()
    write_mood()
    draw_digit(7, np.random.default_rng(2)).save(HERE / "digit.png")
    (HERE / "labels.txt").write_text("\n".join(NAMES) + "\n")


if __name__ == "__main__":
    main()
