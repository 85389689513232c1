"""`check --runtime` gives the verdict of the real runtime, and `--device gpu` the values of the CPU."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import tensorflow as tf
from graphs import SAMPLES, chain_with_custom_op, placeholder, saved_v2, write
from lite import converted, edited, in_litert

SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
UNEVEN = SAMPLES / "uneven_int8.tflite"
needs_micro = pytest.mark.skipif(not importlib.util.find_spec("tflite_micro"), reason="TFLite Micro is not installed")


def found(result):
    return {
        (each["rule"], each["runtime"], (each["op"] or "").split("/")[-1]) for each in result.json if "runtime" in each
    }


def lite(function, shape=(1, 4), **how):
    return converted("model.tflite", serving_default=(function, tf.TensorSpec(shape, name="x")), **how)


@pytest.fixture
def software_gpu(monkeypatch):
    if not SWIFTSHADER.exists():
        pytest.skip("there is no software Vulkan")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(SWIFTSHADER))


def test_a_sound_model_passes_everywhere(run):
    runtimes = ("litert", "onnx", "opencv", f"litert={sys.executable}", f"tensorflow={sys.prefix}")
    result = run("check", SAMPLES / "uneven", *(word for each in runtimes for word in ("--runtime", each)), "--json")
    assert result.json == [] and "only to load" not in result.err


def test_another_tensorflow_names_the_op_that_it_lacks(run):
    name = f"tensorflow={sys.executable}"
    result = run("check", write(chain_with_custom_op("Mystery")), "--runtime", name, "--json")
    assert (result.status, found(result)) == (1, {("unsupported-op", name, "middle")})


def test_a_tflite_file_is_asked_about_and_cut_without_tensorflow(tmp_path):
    (packages := tmp_path / "packages").mkdir()
    for each in Path(np.__file__).parent.parent.iterdir():
        if not each.name.startswith("tensorflow"):
            (packages / each.name).symlink_to(each)
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (packages, SAMPLES.parent)))}
    for words in (("check", UNEVEN, "--runtime", "litert"), ("extract", UNEVEN, "-o", "part.tflite")):
        subprocess.run([sys.executable, "-S", "-m", "tfinspect", *words], env=variables, check=True)
    assert Path("part.tflite").read_bytes()[4:8] == b"TFL3"


def test_litert_names_each_op_that_it_lacks(run):
    path = lite(lambda x: tf.math.digamma(tf.math.digamma(x, "first"), "second") + 1, flex=True)
    for name in ("litert", f"litert={sys.executable}"):
        assert found(run("check", path, "--runtime", name, "--json")) == {
            ("unsupported-op", name, op) for op in ("first", "second")
        }


def test_an_op_version_that_is_too_new(run):
    def renew(model):
        next(code for code in model.operatorCodes if code.builtinCode == 66).version = 99

    result = run("check", edited(lite(lambda x: tf.cos(tf.sin(x, "wave"))), renew), "--runtime", "litert", "--json")
    assert found(result) == {("unsupported-op", "litert", "wave")}


def test_opencv_and_asserts(run):
    def build():
        with tf.control_dependencies([tf.Assert(tf.reduce_all((x := placeholder((1, 4))) > -9), [x])]):
            tf.nn.relu(x, "y")

    result = run("check", write(build), "--runtime", "opencv")
    assert result.status == 1 and "extract --drop-asserts" in result.out
    assert run("extract", "graph.pb", "-o", "out.pb", "--drop-asserts").status == 0
    net = cv2.dnn.readNetFromTensorflow("out.pb")
    net.setInput(np.array([[1, -2, 3, -4]], "f4"))
    assert net.forward().ravel().tolist() == [1, 0, 3, 0]


def test_opencv_gives_other_values(run):
    """It ignores a convolution's dilations."""
    kernel = np.random.default_rng(0).normal(size=(3, 3, 2, 2)).astype("f4")
    path = write(
        lambda: tf.raw_ops.Conv2D(
            input=placeholder((1, 8, 8, 2)), filter=kernel, strides=[1] * 4, padding="SAME", dilations=[1, 2, 2, 1]
        )
    )
    assert found(run("check", path, "--runtime", "opencv", "--json")) == {("other-values", "opencv", "")}


@needs_micro
def test_micro_names_ops_of_the_original(run):
    path = saved_v2(lambda _, x: tf.sin(tf.sign(tf.pow(x, x, "power"), "sign")), tf.TensorSpec((1, 4), name="x"))
    assert found(run("check", path, "--runtime", "micro", "--json")) == {
        ("unsupported-op", "micro", op) for op in ("power", "sign")
    }


@needs_micro
def test_the_arena_is_micros_own(run):
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    [finding] = run("check", UNEVEN, "--runtime", "micro", "--ram", "100", "--json").json
    least = int(re.search(r"arena of ([\d,]+)", finding["message"])[1].replace(",", ""))
    assert finding["rule"] == "too-much-memory" and "with the peak at" in finding["message"]
    assert Interpreter.from_file(str(UNEVEN), arena_size=least).get_input_details(0)["shape"].tolist() == [1, 16, 16, 1]
    with pytest.raises(RuntimeError):
        Interpreter.from_file(str(UNEVEN), arena_size=least - 16)
    assert [run("check", UNEVEN, "--runtime", "micro", "--ram", ram).status for ram in (least, least - 16)] == [0, 1]


@pytest.mark.usefixtures("software_gpu")
def test_the_gpu_gives_the_values_of_the_cpu_and_names_what_it_lacks(run):
    path = lite(lambda x: tf.tanh(tf.reduce_max(tf.linalg.diag(tf.sin(x) * 2, "spread"), 1)), (None, 4))
    np.save("x.npy", rows := np.random.default_rng(0).normal(size=(3, 4)).astype("f4"))
    result = run("eval", path, "-f", "x=@x.npy", "--device", "gpu", "--json")
    np.testing.assert_allclose(result.values[0], in_litert(path, rows)[0], atol=1e-3)
    assert "SwiftShader" in result.err and "MATRIX_DIAG stayed on the CPU" in result.err
    result = run("check", path, "--runtime", "litert-gpu", "--json")
    assert (result.status, found(result)) == (0, {("cpu-fallback", "litert-gpu", "spread")})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have a GPU without Vulkan")
def test_what_cannot_be_asked_never_passes(run, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", "none.json")
    assert run("check", UNEVEN, "--runtime", "litert-gpu").fails(4, "no GPU")
    assert run("eval", UNEVEN, "--fill", "ones", "--device", "gpu").fails(4, "no GPU")
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    assert run("check", UNEVEN, "--runtime", "micro").fails(4, "pip install --pre tflite-micro")
    assert run("check", UNEVEN, "--runtime", "mikro").fails(2, "micro")
    assert run("check", UNEVEN, "--runtime", "litert=nowhere").fails(2, "nowhere")
    assert run("check", UNEVEN, "--runtime", "opencv").fails(2, "converted from")
    assert run("check", UNEVEN, "--ram", "1K").fails(2, "--runtime micro")
