"""Runs over data sets, against Keras, LiteRT, tf.data and NumPy."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from graphs import KERNEL, SAMPLES, placeholder, saved_v2, write
from lite import converted
from PIL import Image

import tfinspect

ROWS = np.random.default_rng(0).normal(size=(21, 3)).astype("f4")
CLASSES = (ROWS @ KERNEL).argmax(1)
DIGITS = f"{SAMPLES}/digits.npz"


def linear(batch=None, path="graph.pb"):
    return write(lambda: tf.nn.relu(placeholder((batch, 3)) @ tf.constant(KERNEL, name="w"), "y"), path)


def pictures(total=24):
    """Class folders with pictures of mixed sizes and modes, and the files that systems leave there."""
    rng = np.random.default_rng(0)
    for number in range(total):
        (folder := Path("data", ("cat", "dog", "emu")[number % 3])).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(rng.integers(0, 256, (*rng.integers(8, 30, 2), 3), np.uint8))
        picture.convert(("RGB", "L", "RGBA", "RGB")[number % 4]).save(folder / f"{number}.png")
    for stray in (".DS_Store", "cat/Thumbs.db", "dog/._1.png"):
        Path("data", stray).write_bytes(b"\0")
    keras.utils.set_random_seed(1)
    layers = [keras.layers.Rescaling(1 / 128, -1), keras.layers.Flatten(), keras.layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input((6, 6, 3), name="x"), *layers])
    model.export("model", verbose=False)
    return model


def test_score_equals_keras_on_a_folder(run):
    model = pictures()
    Path("data/dog/._1.png").unlink()  # Keras would fail on it
    model.compile(loss="sparse_categorical_crossentropy", metrics=["accuracy"])
    samples = keras.utils.image_dataset_from_directory("data", image_size=(6, 6), shuffle=False)
    score = run("score", "model", "--data", "data", "--resizer", "tensorflow", "--json").json
    assert score["accuracy"] == pytest.approx(model.evaluate(samples, verbose=0)[1])
    with tfinspect.load("model") as opened:
        np.testing.assert_allclose(
            opened.eval(data="data", resizer="tensorflow")[0], model.predict(samples, verbose=0), atol=1e-5
        )
        assert "<img" in opened.score(data="data")._repr_html_()


@pytest.mark.parametrize(
    "text",
    [
        lambda rows: "".join(f"{name},{label}\n" for name, label in rows),
        lambda rows: "\ufefffile;label;note\r\n" + "".join(f"{name[4:]};{label} ;x\r\n" for name, label in rows[::-1]),
        lambda rows: (
            "label\tpath\n\n" + "".join(f'"{label}"\tC:\\data\\{name.replace("/", chr(92))}\n' for name, label in rows)
        ),
        lambda rows: (
            ",id,class\n"
            + "".join(f"{n},{name[4:-4]},{'cde'.index(label[0])}\n" for n, (name, label) in enumerate(rows))
        ),
    ],
)
def test_a_table_of_names_and_classes(run, text):
    pictures(9)
    rows = [(each.relative_to("data").as_posix(), each.parent.name) for each in Path("data").glob("*/[0-9]*.png")]
    Path("truth.csv").write_text(text(rows), "utf-8", newline="")
    scores = [run("score", "model", "--data", "data", *more, "--json").json for more in ((), ("--truth", "truth.csv"))]
    assert [[each["correct"] for each in score["classes"]] for score in scores[1:]] == [
        [e["correct"] for e in scores[0]["classes"]]
    ]
    Path("truth.csv").write_text(text(rows[1:]), "utf-8", newline="")
    assert run("score", "model", "--data", "data", "--truth", "truth.csv").fails(2, "8 of the 9")


def test_classes_that_cannot_be_numbered_and_bad_samples(run):
    pictures(9)
    Path("data/cat/0.png").write_bytes(b"\x89PNG")
    assert run("score", "model", "--data", "data").fails(2, "cat/0.png", "--skip-bad")
    assert run("score", "model", "--data", "data", "--skip-bad", "--json").json["samples"] == 8
    assert run("score", "model", "--data", "data/[de]*/*.png").fails(2, "2 classes", "--labels")


def test_every_source_gives_the_same_values(run):
    (
        np.save("rows.npy", ROWS),
        np.save("columns.npy", np.asfortranarray(ROWS)),
        np.savez_compressed("both.npz", x=ROWS, y=CLASSES),
    )
    np.savetxt("rows.csv", ROWS, delimiter=",", header="a,b,c", comments="")
    Path("rows.jsonl").write_text("".join(json.dumps(row.tolist()) + "\n" for row in ROWS))
    for shard, part in enumerate((range(10), range(10, 21))):
        with tf.io.TFRecordWriter(f"part-{shard}.gz", "GZIP") as writer:
            for at in part:
                example = tf.train.Example()
                example.features.feature["x"].float_list.value.extend(ROWS[at])
                example.features.feature["label"].int64_list.value.append(CLASSES[at])
                writer.write(example.SerializeToString())
    with tfinspect.load(linear()) as model:
        for source in (
            "rows.npy",
            "columns.npy",
            "both.npz",
            "rows.csv",
            "rows.jsonl",
            "part-*",
            iter(ROWS),
            ({"x": row} for row in ROWS),
        ):
            np.testing.assert_allclose(model.eval("y", data=source), np.maximum(ROWS @ KERNEL, 0), atol=1e-5)
        wanted = np.mean(np.maximum(ROWS @ KERNEL, 0).argmax(1) == CLASSES)
        for truth in ("part-*:label", "both.npz:y", np.eye(4)[CLASSES], CLASSES.tolist()):
            assert model.score(data=ROWS, truth=truth).accuracy == wanted
        assert model.score(data=zip(ROWS, CLASSES, strict=True)).accuracy == wanted
        assert model.score(data=ROWS, truth=np.maximum(ROWS @ KERNEL, 0) + 2).rmse == pytest.approx(2)
    np.save("short.npy", CLASSES[1:])
    assert run("score", "graph.pb", "--data", "rows.npy", "--truth", "short.npy").fails(2, "21", "20")


@pytest.mark.parametrize("seed", range(6))
def test_pooled_figures_do_not_depend_on_the_batch(seed):
    rng = np.random.default_rng(seed)
    rows, fixed, batch = ROWS[: rng.integers(1, 22)] * [1, 1, 0], [None, 1, 4][seed % 3], int(rng.integers(1, 9))
    result = np.maximum(rows @ KERNEL, 0)
    other = converted(
        "other", serving_default=(lambda x: {"y": tf.nn.relu(x @ (KERNEL + 0.3))}, tf.TensorSpec((3, 3), name="x"))
    )
    with tfinspect.load(linear(fixed)) as model:
        traces = {trace.name: trace for trace in model.trace(data=rows, batch=batch)}
        [row] = [row for row in model.diff(other, values=True, data=rows, batch=batch) if row.output]
    stats = traces["y:0"].stats
    assert (stats.size, stats.zeros, traces["w:0"].stats.size, traces["x:0"].dead_channels) == (
        result.size,
        (result == 0).sum(),
        12,
        [2],
    )
    assert (stats.mean, stats.std) == pytest.approx((result.mean(), result.std()), abs=1e-5)
    theirs = np.maximum(rows @ (KERNEL + 0.3), 0)
    assert row.snr_db == pytest.approx(10 * np.log10((result**2).sum() / ((theirs - result) ** 2).sum()), abs=1e-3)
    assert row.flipped == tuple(map(str, np.flatnonzero(result.argmax(1) != theirs.argmax(1))))


def test_state_restarts_streams_or_is_carried():
    spec, steps = tf.TensorSpec((1, 1), name="x"), np.array([[1], [2], [3]], "f4")
    with tfinspect.load(saved_v2(lambda m, x: m.total.assign_add(x), spec, total=tf.Variable([[0.0]]))) as model:
        assert [model.eval(data=steps, stream=each)[0].ravel().tolist() for each in (False, True)] == [
            [1, 2, 3],
            [1, 3, 6],
        ]
    with tfinspect.load(write(lambda: tf.add(placeholder((1, 1)), placeholder((1, 1), "state"), "y"))) as model:
        assert model.eval("y", data=steps, carry={"y": "state"}).ravel().tolist() == [1, 3, 6]


def test_windows_of_a_sound_and_the_first_bad_sample():
    Path("sound.wav").write_bytes(
        tf.audio.encode_wav(np.array([[0.5], [0.25], [0.5], [-0.5], [0]], "f4"), 8000).numpy()
    )
    with tfinspect.load(write(lambda: tf.sqrt(placeholder((None, 2)), "y"))) as model:
        assert model.eval("x", data="sound.wav", hop=2).tolist() == [[0.5, 0.25], [0.5, -0.5]]
        assert model.first_bad(data="sound.wav", hop=1).sample == "2"


def test_ctrl_c_gives_the_figures_so_far():
    def samples():
        yield from zip(ROWS, CLASSES, strict=True)
        raise KeyboardInterrupt

    with tfinspect.load(linear()) as model, pytest.raises(tfinspect.Interrupted) as stop:
        model.score(data=samples(), batch=2)
    assert (stop.value.partial.partial, 0 < stop.value.partial.samples <= 21) == (True, True)


def test_accuracies_and_flipped_samples_are_those_of_the_runtimes(run):
    images, labels = (np.load(DIGITS)[key] for key in ("images", "labels"))
    loaded = tf.saved_model.load(SAMPLES / "uneven")
    ours = loaded.serve(images.astype("f4")).numpy().argmax(1)
    lite = Interpreter(
        str(SAMPLES / "uneven_int8.tflite"), experimental_preserve_all_tensors=True
    ).get_signature_runner("serving_default")
    theirs = lite(image=images.astype("f4"))["output_0"].argmax(1)
    command = (
        "diff",
        SAMPLES / "uneven",
        SAMPLES / "uneven_int8.tflite",
        "--values",
        "--data",
        f"{DIGITS}:images",
        "--truth",
        f"{DIGITS}:labels",
    )
    rows = run(*command, "--causes", "--json").json
    assert (rows[0]["layer"], "sets the step" in rows[0]["detail"]) == ("conv2", True)
    assert (rows[-1]["accuracy"], rows[-1]["other_accuracy"]) == (np.mean(ours == labels), np.mean(theirs == labels))
    assert rows[-1]["flipped"] == list(map(str, np.flatnonzero(ours != theirs)))
    assert [run(*command, "--outputs-only", "--max-accuracy-drop", drop).status for drop in ("1%", "99%")] == [1, 0]
