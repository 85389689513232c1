"""Verdicts that one number, one run or one name would get wrong."""

from pathlib import Path

import numpy as np
import onnx_models
import pytest
import tensorflow as tf
from graphs import KERNEL, placeholder, saved_v2, write
from lite import converted, edited
from onnx.helper import make_node

from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Standard

SPEC = tf.TensorSpec((1, 3), name="x")
VALUES = ("--values", "--fill", "random")


def lite_of(function, *specs, path="model.tflite"):
    """A file without a signature, whose outputs are Identity, Identity_1 and so on."""
    traced = tf.function(function).get_concrete_function(*specs)
    Path(path).write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([traced]).convert())
    return path


@pytest.mark.parametrize(
    ("old", "new", "agrees"),
    [
        ([7.0, 0, 4, -1e9], [-7.0, 0, -4, -1e9], False),
        ([7.0, 4, -1e4, -1e4, -1e4], [7.0, 4.1, -1e4, -1e4, -1e4], False),
        ([7.0, 0, 4, -1e9], [7.0, 0, 4, -1e9 + 64], True),
        ([50.0, 900, 2e4], [50.1, 900, 2e4], True),
        ([100002], [100000.0], False),
        ([100002], [100002.0], True),
    ],
)
def test_a_mask_is_no_signal_and_an_id_is_exact(old, new, agrees):
    assert Standard(min_snr=80).is_met(measure(np.array(old), np.array(new))) == agrees


def test_nan_on_both_sides_proves_nothing(run):
    converted("a", serving_default=(lambda x: {"y": tf.sqrt(-1 - x * x)}, SPEC))
    assert run("diff", "a.saved", "a", *VALUES).fails(4, "only NaN")
    assert run("diff", "a.saved", "a.saved", *VALUES).fails(0, "only NaN")


def test_a_signature_that_is_not_compared_is_named(run):
    other = (lambda ids: {"z": ids + 1}, tf.TensorSpec((1,), tf.int32, "ids"))
    converted("a", serving_default=(lambda x: {"y": x * 2}, SPEC), other=other, spare=(lambda x: {"y": -x}, SPEC))
    converted("b", serving_default=(lambda x: {"y": x * 2}, SPEC), other=other)
    result = run("diff", "a.saved", "b", "--values", "-f", "x=[[1,2,3]]")
    assert result.fails(0, "signature other is not compared", "signature spare", "weights were not compared")


def test_outputs_and_inputs_pair_in_the_models_own_order(run):
    specs = tf.TensorSpec((1, 3), name="b"), tf.TensorSpec((1, 3), name="a")
    saved = saved_v2(lambda _, b, a: [b * n - a for n in range(12)], *specs)
    renamed = [tf.TensorSpec((1, 3), name=name) for name in "qp"]
    assert run("diff", saved, lite_of(lambda b, a: [b * n - a for n in range(12)], *renamed), *VALUES).fails(0, "order")


def test_ports_in_doubt_are_paired_by_hand(run):
    def build():
        x = placeholder((1, 3))
        tf.sin(x, "first"), tf.cos(x, "second")

    command = ("diff", write(build), lite_of(lambda x: [tf.cos(x), tf.sin(x)], SPEC), *VALUES)
    assert run(*command).fails(2, "--pair first=Identity")
    assert [run(*command, "--pair", f"first={name}").status for name in ("Identity_1", "Identity", "x")] == [0, 1, 2]


def test_a_layout_that_nothing_shows_is_asked_for(run):
    saved = saved_v2(lambda _, x: tf.reduce_sum(x, 3), tf.TensorSpec((1, 3, 3, 3), name="x"))
    nodes = [make_node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)]
    command = ("diff", saved, onnx_models.saved(nodes, {"x": [1, 3, 3, 3]}, {"y": [1, 3, 3]}, {"axes": [1]}), *VALUES)
    assert run(*command).fails(2, "--other-layout nchw")
    assert [run(*command, "--other-layout", layout).status for layout in ("nchw", "nhwc")] == [0, 1]


def test_a_convolution_shows_the_layout(run):
    kernel = np.random.default_rng(0).random((1, 1, 3, 3), "f4")
    saved = saved_v2(lambda _, x: tf.nn.conv2d(x, kernel, 1, "SAME"), tf.TensorSpec((1, 3, 3, 3), name="x"))
    ports, weights = [{name: [1, 3, 3, 3]} for name in "xy"], {"w": kernel.transpose(3, 2, 0, 1)}
    assert (
        run("diff", saved, onnx_models.saved([make_node("Conv", ["x", "w"], ["y"])], *ports, weights), *VALUES).status
        == 0
    )


def test_other_weights_are_no_loss_of_the_conversion(run):
    for seed, name in enumerate("ab"):
        kernel = np.random.default_rng(seed).normal(size=(8, 8)).astype("f4")
        converted(name, serving_default=(lambda x: {"y": x @ kernel}, tf.TensorSpec((1, 8), name="x")))  # noqa: B023
    assert "other weights" in run("diff", "a.saved", "b", *VALUES, "--format", "table").out


def test_a_quantized_model_is_told_its_ratio(run):
    samples = Path(__file__).parents[2] / "sample_graphs"
    result = run(
        "diff",
        samples / "digits_keras",
        samples / "digits_int8.tflite",
        "--values",
        "-f",
        f"image=@{samples}/digit.png",
    )
    assert result.fails(1, "--min-snr 20", "top class agrees")


def test_the_number_of_a_table_is_no_difference(run):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], tf.constant([1], tf.int64)), 0)
    converted("a", module, serving_default=(lambda x: {"y": module.table.lookup(x)}, tf.TensorSpec((1,), tf.string)))

    def renumber(model):
        for operator in (each for subgraph in model.subgraphs for each in subgraph.operators):
            if hasattr(operator.builtinOptions, "tableId"):
                operator.builtinOptions.tableId = 77

    assert run("diff", "a", edited("a", renumber)).status == 0


def test_a_weight_says_how_far_it_moved(run):
    paths = [write(lambda k=k: placeholder((1, 3)) @ tf.constant(KERNEL * k), f"{k}.pb") for k in (1, 1.5)]
    assert run("diff", *paths, "--json").json[0]["relative"] == pytest.approx(0.5)
