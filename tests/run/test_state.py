"""State between runs, and handles."""

import tensorflow as tf
from graphs import saved_v2, write

import tfinspect


def test_state_lasts_across_different_requests_and_a_handle_shows_its_value():
    path = saved_v2(lambda module, x: module.total.assign_add(tf.reduce_sum(x)), total=tf.Variable(10.0, name="total"))
    with tfinspect.load(path) as model:
        assert [model.eval("output_0", {"x": [n]}) for n in (1, 2)] == [11, 13]
        assert (model.eval("total"), model.eval("total * 2")) == (13, 26)


def test_other_handles_say_what_they_are(run):
    path = write(
        lambda: (
            tf.raw_ops.EmptyTensorList(element_shape=[2], max_num_elements=1, element_dtype=tf.float32, name="list"),
            tf.queue.FIFOQueue(1, tf.float32, name="queue"),
        )
    )
    records = run("eval", path, "list", "queue", "--json").json
    assert [(r["dtype"], r["value"], r["handle"].split()[-1]) for r in records] == [
        ("variant", None, "EmptyTensorList"),
        ("resource", None, "FIFOQueueV2"),
    ]
