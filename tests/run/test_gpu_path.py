"""What is particular to GPUs, as far as it shows without one."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, saved_v2, write

import tfinspect
from tfinspect.backends.tensorflow.engine.installation import nvidia_folders
from tfinspect.backends.tensorflow.rewrite.draft import device_for
from tfinspect.backends.tensorflow.sessions import runner
from tfinspect.backends.tensorflow.sessions.handle import Measurements
from tfinspect.backends.tensorflow.sessions.owners import executions_of


def test_names_for_one_device_share_its_state():
    path = saved_v2(lambda module, x: module.total.assign_add(tf.reduce_sum(x)), total=tf.Variable(0.0))
    with tfinspect.load(path) as model:
        first = "gpu:0" if any(each.type == "GPU" for each in tfinspect.devices()) else "cpu:0"
        devices = ("auto", first[:3], first, "cpu:1", "auto")
        assert [model.eval("output_0", {"x": [1]}, device=each) for each in devices] == [1, 2, 3, 1, 4]


@pytest.mark.parametrize(
    ("built_for", "order"),
    [("cu12", ["cublas", "cufft"]), ("cu13", ["cu13", "cublas", "cufft"]), (None, ["cublas", "cufft", "cu13"])],
)
def test_only_tensorflows_own_cuda_comes_first(built_for, order):
    for name in ("nvidia/cu13", "nvidia/cublas", "nvidia/cufft", "tensorflow-2.22.0.dist-info"):
        Path("site", name).mkdir(parents=True)
    needs = f'Requires-Dist: nvidia-cudnn-{built_for}>=9; extra == "and-cuda"\n' if built_for else ""
    Path("site/tensorflow-2.22.0.dist-info/METADATA").write_text(f"Name: tensorflow\n{needs}")
    assert [Path(each).name for each in nvidia_folders(str(Path("site").absolute()))] == order


def test_only_a_profile_may_use_tf32(monkeypatch):
    monkeypatch.setattr(runner, "has_tf32", lambda device, target: True)
    with tfinspect.load(write(lambda: tf.negative(placeholder(), "y"))) as model:
        model.profile("y", {"x": [1]}, runs=1)
        assert model.eval("y", {"x": [1]}) == -1
        assert (model._opened.backend.child.tf32, model._opened.backend._runner._tf32_engine.tf32) == (False, True)


@pytest.mark.gpu
def test_a_gpu_multiplies_in_full_precision():
    with tfinspect.load(write(lambda: tf.matmul(x := placeholder(), tf.ones_like(x), name="y"))) as model:
        product = model.eval("y", {"x": np.full((1024, 1024), 1.0001, "f")}, device="gpu")
    assert product[0, 0] == pytest.approx(1024.1, abs=0.05)  # TF32 gives 1024


def pinned():
    x = placeholder()
    with tf.device("/cpu:0"):
        inner = tf.function(lambda v: tf.sin(v, "inner"))(tf.negative(x, "pinned"))
    with tf.device("/job:ps/cpu:0"):
        foreign = tf.cos(inner, "foreign")
    tf.exp(foreign, "free")


def test_a_cpu_pin_holds_on_a_gpu_only():
    model, task = tfinspect.load(write(pinned)), "/job:worker/replica:0/task:1/device:"
    ops = [model.op(name) for name in ("pinned", "inner", "foreign", "free")]
    assert [device_for(op, f"{task}GPU:1").removeprefix(task) for op in ops] == ["CPU:0", "CPU:0", "GPU:1", "GPU:1"]
    assert {device_for(op, f"{task}CPU:2") for op in ops} == {f"{task}CPU:2"}


@pytest.mark.gpu
def test_pinned_ops_stay_on_the_cpu(run):
    assert run("eval", write(pinned), "free", "-f", "x=[1]", "--device", "gpu").fails(0, "on CPU:0", "Neg")


def test_an_op_on_a_gpu_takes_the_microseconds_of_its_kernels():
    """The records are laid out as by TensorFlow's `ConvertGpuXSpaceToStepStats`."""
    metadata = tf.compat.v1.RunMetadata()
    launches = metadata.step_stats.dev_stats.add(device="/job:localhost/replica:0/task:0/device:GPU:0")
    launches.node_stats.add(node_name="run1/y", all_end_rel_micros=7, all_end_rel_nanos=7500)
    for stream in ("13", "all"):
        kernels = metadata.step_stats.dev_stats.add(device=f"/device:GPU:0/stream:{stream}")
        for microseconds in (200, 50):
            kernels.node_stats.add(node_name="run1/y:Neg", all_end_rel_micros=microseconds)
    measurements = Measurements(metadata.SerializeToString(), 1)
    op = tfinspect.load(write(lambda: tf.negative(placeholder(), "y"))).op("y")
    assert measurements.node_runs()[0].microseconds == 7.5
    assert [(each.device, each.microseconds) for each in executions_of(measurements, {"run1/y": op})] == [
        ("GPU:0", 250)
    ]
