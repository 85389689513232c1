"""TFLite files as edge devices have them. LiteRT's own values are the oracle."""

import io
import random
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from lite import DIGITS, converted, edited
from PIL import Image

import tfinspect

SPEC = tf.TensorSpec((1, 3), name="x")


def metadata(mean, std):
    """A ModelMetadata with one normalised input, and one output whose labels are in labels.txt."""
    builder = flatbuffers.Builder()

    def table(**slots):
        builder.StartObject(8)
        for slot, value in slots.items():
            (builder.PrependInt8Slot if slot[0] == "b" else builder.PrependUOffsetTRelativeSlot)(
                int(slot[1:]), value, 0
            )
        return builder.EndObject()

    def one(item):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    numbers = table(
        **{f"s{at}": builder.CreateNumpyVector(np.array(each, "f4")) for at, each in enumerate((mean, std))}
    )
    given = table(s0=builder.CreateString("image"), s4=one(table(b0=1, s1=numbers)))
    result = table(s6=one(table(s0=builder.CreateString("labels.txt"), b2=2)))
    builder.Finish(table(s3=one(table(s2=one(given), s3=one(result)))), b"M001")
    return bytes(builder.Output())


def described(content, labels="red\ngreen\nblue\n"):
    def add(model):
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(content, np.uint8)
        model.metadata.append(schema.MetadataT())
        model.metadata[-1].name, model.metadata[-1].buffer = "TFLITE_METADATA", len(model.buffers) - 1

    if not Path("plain").exists():
        converted(
            "plain", serving_default=(lambda x: {"y": tf.reduce_mean(x, (1, 2))}, tf.TensorSpec((1, 2, 2, 3), name="x"))
        )
    with zipfile.ZipFile(path := edited("plain", add), "a") as archive:
        archive.writestr("labels.txt", labels)
    Image.new("RGB", (2, 2), (10, 200, 30)).save("picture.png")
    return path


def test_metadata_gives_the_normalisation_and_the_labels(run):
    command = ("eval", path := described(metadata([100], [2, 4, 5])), "-f", "x=@picture.png", "--json")
    [value] = (result := run(*command, "--view", "topk")).json
    assert (value["value"], value["top"][0][0]["label"], "metadata" in result.err) == ([[-45, 25, -14]], "green", True)
    assert run(*command, "--pixel-range", "0,255").values == [[[10, 200, 30]]]
    assert run("io", path, "--json").json["outputs"][0]["metadata"]["labels"] == 3
    assert run("info", path, "--json").json["packed_files"] == ["labels.txt"]


def test_damaged_metadata_never_stops_a_listing(run):
    for seed in range(60):
        rng, content = random.Random(seed), bytearray(metadata([100], [2]))
        for _ in range(3):
            content[rng.randrange(len(content))] = rng.randrange(256)
        path = described(bytes(content[: rng.choice([len(content), 40])]))
        assert run("io", path, "--json").status == run("io", path, "--format", "table").status == 0


def test_a_picture_scaled_to_real_numbers_is_quantized():
    def to_int8(model):
        graph = model.subgraphs[0]
        graph.inputs, graph.operators, model.signatureDefs = graph.operators[0].outputs, graph.operators[1:], []

    Image.new("L", (16, 16), 128).save("grey.png")
    with tfinspect.load(
        edited(DIGITS, to_int8) if Interpreter(str(DIGITS)).get_input_details()[0]["dtype"] == np.float32 else DIGITS
    ) as model:
        port = model.io().inputs[0]
        [scale], [zero] = port.output.quantization[:2]
        for pixel_range, wanted in (("0,1", round(128 / 255 / scale) + zero), ("-128,127", 0)):
            assert model.read_feeds({port.name: "@grey.png"}, pixel_range=pixel_range)[0].array.flat[0] == wanted


def test_empty_tensors_bfloat16_and_a_resized_input():
    def compute(x):
        return {"none": tf.where(x > 999), "y": tf.cast(tf.cast(x, tf.bfloat16), tf.float32) * 2}

    with tfinspect.load(converted("model.tflite", serving_default=(compute, SPEC))) as model:
        traces = model.trace(None, {"x": [[1.5, 2, 300.5]]})
        assert (0, 2) in [trace.shape for trace in traces]
        assert [trace.stats.max for trace in traces if trace.dtype == "bfloat16"] == [300]
        assert model.eval("y", {"x": np.ones((2, 3))}, shapes={"x": (2, 3)}).shape == (2, 3)


def test_variables_are_parameters_and_reset_restores_them():
    module = tf.Module()
    module.total = tf.Variable(tf.zeros((1, 3)))
    with tfinspect.load(
        converted("model.tflite", module, serving_default=(lambda x: module.total.assign_add(x) * 1, SPEC))
    ) as model:
        assert [model.eval(fill="ones")[0].max() for _ in range(2)] == [1, 2]
        model.reset()
        assert (model.eval(fill="ones")[0].max(), model.parameters) == (1, 3)


def test_real_lasts_in_the_repl(run):
    lines = ("feed image=ones --real", "eval conv1 --json")
    assert run("repl", DIGITS, *(word for line in lines for word in ("-c", line))).json[0]["dtype"] == "float32"


def test_a_zip_with_bytes_in_front(run):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.write(DIGITS, "model.tflite")
    Path("bundle.task").write_bytes(bytes(2) + packed.getvalue())
    assert run("info", "bundle.task", "--json").json["kind"] == "tflite"


@pytest.mark.parametrize(
    "text",
    [
        *("y.argmax()", "y.softmax(0).sum(1, keepdims=True)", "(y @ y.transpose()).sqrt()", "y[..., ::-2, None]"),
        *(
            "concat([y, -y * 2], 1).reshape(-1)",
            "stack([y, y]).mean()",
            "y.cast(int32) / 2",
            "y[1].abs() ** 2",
            "y @ [1, 2, 3]",
        ),
    ],
)
def test_expressions_give_what_tensorflow_gives(text):
    path = converted("model.tflite", serving_default=(lambda x: {"y": x + 1}, tf.TensorSpec((None, 3), name="x")))
    with tfinspect.load(path) as lite, tfinspect.load(f"{path}.saved") as saved:
        ours, theirs = (model.eval(text, {"x": [[1, 5, 3], [4, 0.5, 6]]}) for model in (lite, saved))
        assert ours.dtype == theirs.dtype == lite.tensor(text).dtype.numpy
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, strict=True)
