"""A model does not differ from itself, however it is opened."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import graph_def, node, saved_v1, scaled, write


def with_host_constant(values, path):
    graph = graph_def(lambda: tf.nn.leaky_relu(tf.constant(values, name="held"), np.nan))
    node(graph, "held").op = "HostConst"
    return write(graph, path)


@pytest.mark.parametrize("size", [3, 10_000])
def test_a_tensor_attribute_goes_by_its_values(run, size):
    values = np.arange(size, dtype=np.float32)
    ours = with_host_constant(values, "ours.pb")
    assert run("diff", ours, ours, "--json").json == []
    values[2] = 7
    [change] = run("diff", ours, with_host_constant(values, "theirs.pb"), "--json").json
    assert "2.0 became 7.0" in change["detail"]


def test_the_chosen_signature_holds_for_both_models(run):
    spec = tf.TensorSpec([2], tf.float32, "x")
    signatures = {
        key: tf.function(function).get_concrete_function(spec)
        for key, function in (("serving_default", lambda x: tf.sin(x)), ("other", lambda x: tf.cos(x)))
    }
    tf.saved_model.save(tf.Module(), "two", signatures)
    assert run("diff", "two", "two", "-s", "other", "--values", "--fill", "ones", "--json").json == []
    assert run("diff", "two", "two", "-s", "other", "--other-signature", "serving_default").status == 1
    assert run("repl", "two", "-c", "signature other", "-c", "diff two", "-c", "check --deny-op Sin").status == 0
    assert run("repl", "two", "-c", "signature other", "-c", "check --deny-op Cos").status == 1


def test_the_chosen_tags_hold_for_both_models(run):
    path = saved_v1(scaled, tag_sets=[["a"], ["b"]])
    assert run("diff", path, path, "--tags", "b", "--json").json == []
    assert run("diff", path, saved_v1(scaled, "served"), "--tags", "b", "--json").json == []
