"""`check --io`: which changes break the callers of an earlier model."""

from pathlib import Path

import lite
import pytest
import tensorflow as tf
from graphs import (
    DIGITS,
    net,
    saved_v2,
    v1,
    write,
)


@pytest.mark.parametrize(
    ("serve", "specs", "broken"),
    [
        (lambda _, x: {"y": x, "extra": -x}, [([None, 3], "x")], None),
        (lambda _, x: {"y": tf.reshape(x, (-1, 3))}, [([None, None], "x")], None),
        (lambda _, x: {"y": x}, [([1, 3], "x")], "input 'x' had the shape"),
        (lambda _, x: {"y": x[:, :2]}, [([None, 3], "x")], "output 'y' had the shape"),
        (lambda _, x: {"y": tf.cast(x, tf.int32)}, [([None, 3], "x")], "was float32"),
        (lambda _, x: {"z": x}, [([None, 3], "x")], "'y' is gone"),
        (lambda _, x, k: {"y": x * k}, [([None, 3], "x"), ([], "k")], "'k' is new"),
    ],
)
def test_a_contract_accepts_only_what_breaks_no_caller(run, serve, specs, broken):
    first = saved_v2(lambda _, x: {"y": x}, tf.TensorSpec([None, 3], name="x"), path="first")
    Path("io.json").write_text(run("io", first, "--json").out, encoding="utf-16")
    second = saved_v2(serve, *(tf.TensorSpec(shape, name=name) for shape, name in specs))
    assert [broken in finding["message"] for finding in run("check", second, "--io", "io.json", "--json").json] == [
        True
    ] * bool(broken)


def test_a_contract_without_a_signature_goes_by_tensor_names(run):
    Path("io.json").write_text(run("io", write(net), "--json").out)
    longer = write(lambda: (net(), tf.negative(v1.get_default_graph().get_tensor_by_name("y:0"))))
    assert run("check", longer, "--io", "io.json").status == 0
    assert run("check", DIGITS, "--io", "io.json").status == 1
    Path("io.json").write_text('{"version": 1, "inputs": [3]}')
    assert run("check", DIGITS, "--io", "io.json").fails(2, "not the output of io")


def test_a_new_quantization_breaks_callers(run):
    def calibrated(scale):
        def edit(model):
            subgraph = model.subgraphs[0]
            image = subgraph.tensors[subgraph.inputs[0]]
            image.type, image.quantization.scale, image.quantization.zeroPoint = 3, [scale], [0]  # uint8

        return lite.edited(lite.DIGITS, edit)

    Path("io.json").write_text(run("io", calibrated(0.1), "--json").out)
    assert run("check", calibrated(0.1), "--io", "io.json", "--json").json == []
    [finding] = run("check", calibrated(0.2), "--io", "io.json", "--json").json
    assert "'image' has another quantization" in finding["message"]
