"""Records as serialized tf.Examples."""

import tensorflow as tf
from graphs import saved_v2


def test_examples_are_typed_by_a_parser_inside_a_function(run):
    def serve(_, x):
        spec = {
            "age": tf.io.FixedLenFeature([1], tf.float32),
            "tags": tf.io.VarLenFeature(tf.string),
            "n": tf.io.FixedLenFeature([], tf.int64, 7),
        }
        parsed = tf.function(lambda serialized: tf.io.parse_example(serialized, spec))(x)
        return {"age": parsed["age"], "n": parsed["n"], "tags": parsed["tags"].values}

    path = saved_v2(serve, tf.TensorSpec([None], tf.string, "x"))
    features = run("io", path, "--json").json["inputs"][0]["features"]
    assert [(f["name"], f["dtype"], f["required"]) for f in features] == [
        ("age", "float32", True),
        ("n", "int64", False),
        ("tags", "string", False),
    ]
    assert run("eval", path, "-f", 'x=[{"age": 3, "tags": ["é"]}, {"age": [4], "n": 1}]', "--json").values == [
        [[3], [4]],
        [7, 1],
        ["é"],
    ]
    assert run("eval", path, "age", "--fill", "ones", "--json").values == [[[1]]]
    assert run("eval", path, "-f", 'x=[{"aeg": 3}]').fails(2, "did you mean age")
    assert run("eval", path, "-f", 'x=[{"n": 3}]').fails(2, "age (float32)")


def test_a_parser_that_takes_one_example_at_a_time(run):
    def parse(one):
        return tf.io.parse_single_example(one, {"a": tf.io.FixedLenFeature([2], tf.float32)})["a"]

    path = saved_v2(
        lambda _, x: tf.map_fn(parse, x, fn_output_signature=tf.float32), tf.TensorSpec([None], tf.string, "x")
    )
    assert run("eval", path, "-f", 'x=[{"a": [1, 2]}]', "--json").values == [[[1, 2]]]
