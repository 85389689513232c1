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


def test_signatures_run_together_only_if_none_changes_state(run):
    module, spec = tf.Module(), tf.TensorSpec((), name="x")
    module.w = tf.Variable(2.0, name="w")
    bodies = {
        "infer": lambda x: x * module.w,
        "half": lambda x: x / module.w,
        "train": lambda x: module.w.assign_add(x),
    }
    traced = {key: tf.function(body, autograph=False).get_concrete_function(spec) for key, body in bodies.items()}
    tf.saved_model.save(module, "racing", traced)
    assert run("eval", "racing", "--fill", "ones").fails(2, "train changes w", "-s KEY")
    assert run("eval", "racing", "-s", "infer", "--fill", "ones", "--json").values == [2]
    tf.saved_model.save(module, "calm", {key: traced[key] for key in ("infer", "half")})
    assert sorted(run("eval", "calm", "--fill", "ones", "--json").values) == [0.5, 2]
