"""Extracted equals original, on random programs, as stock TensorFlow runs both."""

import numpy as np
import tensorflow as tf
from extract.written import extracted, value_of
from graphs import write
from programs.generator import FREEZABLE, Program


def test_an_extracted_program_equals_the_original(seed):
    program = Program(seed)
    path, feeds = program.save(), {"x": program.x}
    models = [tf.saved_model.load(each) for each in (path, extracted(path, path="served", feeds=feeds))]
    x = tf.constant(program.x)
    original, served = ([each.signatures["serving_default"](x=x)["y"] for _ in range(2)] for each in models)
    np.testing.assert_allclose(served, original, rtol=1e-4, atol=1e-5, err_msg="two runs, the second on changed state")
    if "assign" not in program.used:
        np.testing.assert_allclose(value_of(extracted(path, feeds=feeds), **feeds), original[0], rtol=1e-4, atol=1e-5)


def test_an_extracted_frozen_program_equals_the_original(seed):
    program = Program(seed, FREEZABLE)
    graph, feeds = program.frozen(), {"x": program.x}
    how = {"const": feeds} if seed % 2 else {"feeds": feeds}  # a constant input decides every branch outside a loop
    made = extracted(write(graph), "result", **how)
    got = value_of(made, "result", **how.get("feeds", {}))
    np.testing.assert_allclose(got, value_of(graph, "result", **feeds), rtol=1e-4, atol=1e-5)
