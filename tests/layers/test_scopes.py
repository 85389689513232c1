"""Parameters by name scope."""

import tensorflow as tf
from graphs import DIGITS, KERAS


def test_info_tree_and_weights_count_the_same_parameters(run):
    variables = tf.saved_model.load(str(KERAS)).variables
    total = sum(int(tf.size(variable)) for variable in variables)
    assert run("info", KERAS, "--json").json["parameters"] == run("info", DIGITS, "--json").json["parameters"] == total
    scopes = {row["scope"].rpartition("/")[2]: row["parameters"] for row in run("tree", KERAS, "--json").json}
    assert (scopes[""], scopes["conv1"]) == (total, 80)
    assert sum(w["bytes"] for w in run("weights", KERAS, "kernel", "bias", "--json").json) == 4 * total
