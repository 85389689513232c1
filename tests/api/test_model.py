"""The Python API: what it imports, and how it takes wrong arguments."""

import subprocess
import sys

import pytest
from graphs import DIGITS, KERAS, net, write

import tfinspect


def test_reading_neither_imports_nor_starts_tensorflow():
    tfinspect.load(DIGITS)  # fills the cache
    program = f"""
import sys, psutil, tfinspect
model = tfinspect.load({str(KERAS)!r})
print(len(model.operations) > 100, {{"tensorflow", "numpy"}} & set(sys.modules), psutil.Process().children())
import tensorflow as tf
print(tf.constant(2).numpy(), model.eval("output_0", fill="zeros").shape)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["True set() []", "2 (1, 10)"]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda model: model.op(3),
        lambda model: model.eval(3),
        lambda model: model.eval("y", [[1, 2, 3]]),
        lambda model: model.eval("y", {"x": 1}, shapes={"x": 3}),
        lambda model: model.eval("y", {"x": 1}, shapes={"x": (-2, 3)}),
        lambda model: model.eval("y", fil="ones"),
        lambda model: model.constant([1, 2, 3], shape=(2, 2)),
        lambda model: model.profile(fill="ones", runs=1).by("scope", "2"),
    ],
)
def test_a_wrong_argument_raises_our_own_error(attempt):
    with tfinspect.load(write(net)) as model, pytest.raises(tfinspect.UsageError):
        attempt(model)


def test_no_fetches_give_no_values():
    assert tfinspect.load(write(net)).eval([]) == []
