"""Random TFLite files with branches: a part of one gives the values of the whole, and its memory is counted right."""

import numpy as np
import tensorflow as tf
from lite import converted, in_litert, interpreter

import tfinspect


def branching(rng):
    def network(x):
        values = [x]
        for _ in range(rng.integers(4, 9)):
            a, b = (values[at] for at in rng.integers(max(len(values) - 3, 0), len(values), 2))
            kernel = rng.normal(size=(a.shape[1], rng.integers(2, 40))).astype("f4")
            values.append([tf.sin(a @ kernel), tf.concat([a, tf.cos(b)], 1), tf.tanh(a)][rng.integers(3)])
        return tf.concat(values[-2:], 1)

    return converted("whole.tflite", serving_default=(network, tf.TensorSpec((1, 5), name="x")))


def test_a_part_gives_the_values_of_the_whole(seed, run):
    whole = interpreter(path := branching(rng := np.random.default_rng(seed)))
    whole.set_tensor(0, rng.normal(size=(1, 5)).astype("f4"))
    whole.invoke()
    with tfinspect.load(path) as model:
        ops = [op for op in model.operations if op.num_inputs]
        last = ops[rng.integers(len(ops))]
        cuts = [value for value in last.inputs[:1] if value.op.num_inputs]
        cuts = cuts and [value for value in cuts[0].op.inputs[:1] if value.op.num_inputs]
        assert model.extract("part.tflite", [last.output(0)], inputs=cuts).verified
    known = {each["name"]: whole.get_tensor(each["index"]) for each in whole.get_tensor_details() if each["name"]}
    feeds = [known[each["name"]] for each in interpreter("part.tflite").get_input_details()]
    np.testing.assert_allclose(in_litert("part.tflite", *feeds)[0], whole.get_tensor(last.output(0).tensor), atol=1e-4)

    steps = whole._get_ops_details()
    born = {0: 0} | {index: at for at, step in enumerate(steps) for index in step["outputs"]}
    dies = {index: at for at, step in enumerate(steps) for index in (*step["outputs"], *step["inputs"])}
    peak = max(sum(whole.get_tensor(i).nbytes for i in born if born[i] <= at <= dies[i]) for at in range(len(steps)))
    assert max(row["live_bytes"] for row in run("summary", path, "--memory", "--json").json) == peak
