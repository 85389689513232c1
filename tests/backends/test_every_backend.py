"""What each runtime must do alike: time out, be interrupted, end its process, and compare with any other."""

import itertools
import threading
import time

import numpy as np
import psutil
import pytest
import tensorflow as tf
from graphs import KERNEL, placeholder, saved_v2, write
from onnx import TensorProto, helper
from onnx.helper import make_node as node
from onnx_models import DENSE, described, saved

import tfinspect

pytestmark = pytest.mark.fresh_engines


def to_lite(folder, path):
    with open(path, "wb") as file:
        file.write(tf.lite.TFLiteConverter.from_saved_model(folder).convert())
    return path


def looping(kind):
    """It gives x, unless that is positive. Then it never ends."""

    def loop(x):
        return tf.while_loop(lambda x: x > 0, lambda x: [tf.abs(x)], [x])[0]

    if kind == "tensorflow":
        return write(lambda: tf.identity(loop(placeholder(())), "y"))
    if kind == "tflite":
        return to_lite(saved_v2(lambda _, x: {"y": loop(x)}, tf.TensorSpec([], name="x")), "model.tflite")
    go, carried = described("go", [], TensorProto.BOOL), described("carried", [])
    nodes = [node("Identity", ["go"], ["again"]), node("Abs", ["carried"], ["next"])]
    results = [described("again", [], TensorProto.BOOL), described("next", [])]
    body = helper.make_graph(nodes, "body", [described("turn", [], TensorProto.INT64), go, carried], results)
    nodes = [node("Greater", ["x", "zero"], ["start"]), node("Loop", ["", "start", "x"], ["y"], body=body)]
    return saved(nodes, {"x": []}, {"y": []}, {"zero": np.float32(0)})


@pytest.mark.parametrize("kind", ["tensorflow", "tflite", "onnx"])
def test_a_timeout_an_interrupt_and_the_end(kind):
    path, others = looping(kind), set(psutil.Process().children())
    with tfinspect.load(path) as model:
        with pytest.raises(tfinspect.RunError, match=r"timed out after 0\.3 s"):
            model.eval("y", {"x": 1}, timeout=0.3)
        assert model.eval("y", {"x": -2}) == -2
        done = threading.Event()

        def interrupt():
            while not done.wait(0.2):
                model.interrupt()

        threading.Thread(target=interrupt).start()
        try:
            with pytest.raises(tfinspect.RunError, match="interrupted"):
                model.eval("y", {"x": 1})
        finally:
            done.set()
        time.sleep(0.05)
        assert model.eval("y", {"x": -3}) == -3
        assert set(psutil.Process().children()) - others
    assert not set(psutil.Process().children()) - others


def test_any_two_models_compare_in_either_order():
    def forms(name, kernel):
        folder = saved_v2(lambda _, x: {"y": tf.nn.relu(x @ kernel)}, tf.TensorSpec([None, 3], name="x"), path=name)
        return [folder, to_lite(folder, f"{name}.tflite"), saved(*DENSE[:3], {"w": kernel}, path=f"{name}.onnx")]

    exact, near = (
        list(map(tfinspect.load, forms(*each))) for each in (("a", KERNEL), ("b", KERNEL * np.float32(1.001)))
    )
    how = {"feeds": {"x": [[1, 2, 3]]}, "values": True, "outputs_only": True}
    try:
        for first, second in itertools.product(exact, near):
            for ours, theirs in ((first, second), (second, first)):
                [change] = ours.diff(theirs, **how)
                assert (change.output, change.snr_db) == ("y", pytest.approx(60, abs=0.1))
                assert ours.diff(theirs, **how, min_snr=55) == []
        for ours, theirs in itertools.permutations(exact, 2):
            assert ours.diff(theirs, {"x": [[1, 2, 3]]}, values=True) == []
    finally:
        for model in exact + near:
            model.close()
