"""The inputs and outputs of a graph that has no signature."""

import tensorflow as tf
from graphs import placeholder, write


def test_io_guesses_look_past_training(run):
    def build():
        weight = tf.compat.v1.Variable(1.0)
        loss = tf.reduce_sum(placeholder((None,)) * weight - placeholder((None,), "label"), name="loss")
        tf.compat.v1.train.AdamOptimizer().minimize(loss)
        tf.compat.v1.train.Saver()
        placeholder((), "unused_handle", tf.resource)

    found = run("io", write(build), "--json").json
    assert [[port["name"] for port in found[side]] for side in ("inputs", "outputs")] == [
        ["x:0", "label:0"],
        ["loss:0"],
    ]
    assert all(port["reason"] for port in found["inputs"] + found["outputs"])


def test_io_guesses_a_training_graphs_prediction_and_skips_leftover_placeholders(run):
    def build():
        scores = tf.nn.softmax(tf.matmul(placeholder((None, 3)), tf.compat.v1.Variable(tf.ones((3, 2)))), name="y")
        loss = tf.reduce_sum(tf.math.log(scores) * placeholder((None, 2), "label"), name="loss")
        tf.compat.v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        for _ in range(5):
            placeholder((), "unused_control_flow_input")

    assert run("io", write(build), "-1").out.split() == ["x:0", "label:0", "y:0", "loss:0"]
