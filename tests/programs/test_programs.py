"""Random programs, held against TensorFlow. `pytest tests/programs --programs 500` is the long profile."""

import numpy as np
import tensorflow as tf
from programs.generator import KINDS, Program

import tfinspect


def assert_close(got, wanted, what):
    np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5, err_msg=what)


def every_value(value):
    return [value.array] if value.iterations is None else value.iterations


def test_the_quick_profile_uses_every_kind_of_step(pytestconfig):
    assert set().union(*(Program(seed).used for seed in range(pytestconfig.getoption("programs")))) == set(KINDS)


def test_a_saved_program_gives_tensorflows_outputs_and_inner_values(seed):
    program = Program(seed)
    path, feeds = program.save(), {"x": program.x}
    loaded = tf.saved_model.load(path)
    outputs = [loaded.signatures["serving_default"](x=program.x)["y"].numpy() for _ in range(2)]
    inner = program.inner_values()
    with tfinspect.load(path) as model:
        *values, result = model.run([*program.marks, "y"], feeds)
        for mark, value in zip(program.marks, values, strict=True):
            assert_close(every_value(value), inner[mark], mark)
        assert_close(result.array, outputs[0], "the first run")
        assert_close(model.eval("y", feeds), outputs[1], "the second run, on the state that the first left")
