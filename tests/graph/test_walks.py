"""Paths and neighbours, across calls."""

from graphs import KERAS, MOOD


def test_walks_cross_calls_in_both_directions(run):
    types = [row[1] for row in run("path", KERAS, "image", "output_0").rows]
    assert (types[0], types.count("Conv2D"), types[-1]) == ("Placeholder", 2, "StatefulPartitionedCall")
    assert "other way" in run("path", KERAS, "output_0", "image").err
    assert "serving_default_image" in run("producers", KERAS, "scale/mul", "--depth", "3", "-1").out
    assert "scale/mul" in run("consumers", KERAS, "image", "--depth", "3", "-1").out
    assert "loop/body" in run("path", MOOD, "words", "running", "-1").out
