"""Records as serialized tf.Examples."""

from pathlib import Path

import pytest
import tensorflow as tf
from graphs import placeholder, saved_v2, write

import tfinspect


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


def parse_sequence(op, x):
    """A required number `k`, and the lists `s` (required, of pairs), `t` (optional) and `v` (sparse)."""
    shared = {
        "context_dense_defaults": [tf.constant([], tf.int64)],
        "context_dense_keys": ["k"],
        "context_dense_shapes": [[]],
        "context_sparse_keys": [],
        "feature_list_dense_keys": ["s", "t"],
        "feature_list_dense_types": [tf.float32, tf.string],
        "feature_list_dense_shapes": [[2], []],
        "feature_list_sparse_keys": ["v"],
        "feature_list_sparse_types": [tf.int64],
        "feature_list_dense_missing_assumed_empty": ["t"],
    }
    counts = {"Nfeature_list_dense": 2, "Nfeature_list_sparse": 1}
    if op == "ParseSingleSequenceExample":
        return tf.raw_ops.ParseSingleSequenceExample(serialized=x[0], debug_name="", **shared)
    if op == "ParseSequenceExample":
        return tf.raw_ops.ParseSequenceExample(serialized=x, debug_name=[], Ncontext_dense=1, **shared, **counts)
    shared |= {"feature_list_dense_missing_assumed_empty": [False, True], "context_ragged_keys": []}
    return tf.raw_ops.ParseSequenceExampleV2(
        serialized=x, debug_name=[], feature_list_ragged_keys=[], **shared, **counts
    )


@pytest.mark.parametrize("op", ["ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample"])
def test_sequence_examples(op):
    def build():
        parsed = parse_sequence(op, placeholder([None], dtype=tf.string))
        for name, value in zip(
            "kstv",
            [*parsed.context_dense_values, *parsed.feature_list_dense_values, *parsed.feature_list_sparse_values],
            strict=True,
        ):
            tf.reshape(value, [-1], name)

    with tfinspect.load(write(build)) as model:

        def parsed(record=None, **how):
            return [array.tolist() for array in model.eval(list("kstv"), record and {"x": [record]}, **how)]

        assert model.io().inputs[0].features == [
            ("k", "int64", (), "dense", True),
            ("s", "float32", (None, 2), "dense_list", True),
            ("t", "string", (None,), "dense_list", False),
            ("v", "int64", (None, None), "sparse_list", False),
        ]
        assert parsed({"k": 2, "s": [[1, 2], [3, 4]], "v": [[5], [], [6, 7]]}) == [[2], [1, 2, 3, 4], [], [5, 6, 7]]
        assert parsed({"context": {"k": 2}, "feature_lists": {"s": [], "t": ["a", "b"]}}) == [[2], [], [b"a", b"b"], []]
        assert parsed(fill="ones") == [[1], [1, 1], [b"1"], [1]]
        for record, says in [({"k": 2}, r"Add s \(float32\)"), ({"k": 2, "s": [1, 2]}, "step 1 has 1 value for 's'")]:
            with pytest.raises(tfinspect.UsageError, match=says):
                parsed(record)


def test_a_name_in_both_parts_of_a_sequence_example(run):
    def build():
        context = {"a": tf.io.FixedLenFeature([], tf.int64)}
        parsed = tf.io.parse_single_sequence_example(
            placeholder((), dtype=tf.string), context, {"a": tf.io.RaggedFeature(tf.float32)}
        )
        tf.multiply(parsed[1]["a"].to_tensor(), tf.cast(parsed[0]["a"], tf.float32), "y")

    path, record = write(build), '{"context": {"a": 2}, "feature_lists": {"a": [[1], [2, 3]]}}'
    assert run("eval", path, "y", "-f", f"x={record}", "--json").values == [[[2, 0], [4, 6]]]
    assert run("eval", path, "y", "-f", 'x={"a": 2}').fails(2, "feature_lists")


def test_a_padded_feature_takes_whole_rows(run):
    spec = {"a": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True)}
    path = write(lambda: tf.identity(tf.io.parse_example(placeholder([None], dtype=tf.string), spec)["a"], "y"))
    assert run("eval", path, "y", "--fill", "ones", "--json").values == [[[[1, 1]]]]
    assert run("eval", path, "y", "-f", 'x=[{"a": [1, 2, 3]}]').fails(2, "a multiple of 2")
    Path("request.json").write_text('{"context": {"a": [1, 2]}, "examples": [{}, {"a": [3, 4]}]}')
    assert run("eval", path, "y", "-f", "x=@request.json", "--json").values == [[[[1, 2]], [[3, 4]]]]
