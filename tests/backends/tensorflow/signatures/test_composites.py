"""Sparse and ragged inputs and outputs."""

import pytest
import tensorflow as tf
from graphs import placeholder, v1, write

import tfinspect


def test_sparse_and_ragged_signatures_work_through_their_components(run):
    builder, info = v1.saved_model.Builder("saved"), v1.saved_model.build_tensor_info
    with tf.Graph().as_default(), v1.Session() as session:
        sparse, ragged = v1.sparse_placeholder(tf.float32, (None, None)), v1.ragged.placeholder(tf.float32, 1, ())
        outputs = {"dense": info(tf.sparse.to_dense(sparse)), "doubled": info(ragged * 2)}
        signature = v1.saved_model.build_signature_def({"s": info(sparse), "r": info(ragged)}, outputs)
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
    builder.save()
    feeds = ["s.indices=[[0,1]]", "s.values=[5]", "s.dense_shape=[1,2]", "r.values=[1,2]", "r.row_splits=[0,0,2]"]
    found = run("eval", "saved", *(f"--feed={feed}" for feed in feeds), "--json").json
    assert {r["key"]: r["value"] for r in found} == {
        "dense": [[0, 5]],
        "doubled.values": [2, 4],
        "doubled.row_splits": [0, 0, 2],
    }
    assert run("eval", "saved", "--fill", "ones", "--json").values == [[[1]], [2], [0, 1]]
    assert run("eval", "saved", "-f", "s=1").fails(2, "s.indices")


def dense(*values):
    return [tf.sparse.to_dense(v) if isinstance(v, tf.SparseTensor) else v.to_tensor() for v in values]


@pytest.fixture(scope="module")
def tf2(tmp_path_factory):
    """Its signature lists ten plain inputs. Each op that makes a dense tensor refuses invalid parts."""
    module, path = tf.Module(), str(tmp_path_factory.mktemp("composites"))
    specs = (
        tf.RaggedTensorSpec([None, None, None], tf.float32),
        tf.SparseTensorSpec([None, 5], tf.int32),
        tf.RaggedTensorSpec([2, None, 3], tf.float32, 1, tf.int32),
        tf.RaggedTensorSpec([None, 2], tf.string),
    )
    module.f = tf.function(lambda a, b, c, d: dict(zip("ABCD", dense(a, b, c, d), strict=True)), specs, autograph=False)
    tf.saved_model.save(module, path, module.f)
    with tfinspect.load(path) as model:
        yield model


@pytest.mark.parametrize("fill", ["zeros", "ones", "random"])
def test_fill_makes_valid_parts_in_the_declared_shapes(tf2, fill):
    assert [array.shape for array in tf2.eval(fill=fill)] == [(1, 1, 1), (1, 5), (2, 1, 3), (1, 2)]


@pytest.mark.parametrize(
    ("output", "feeds", "shapes", "expected"),
    [
        ("A", {"a": [1, 2, 3]}, {}, [[[1, 2, 3]]]),
        ("A", {"a_2": [0, 2, 3]}, {}, [[[1, 1], [1, 0]]]),
        ("A", {"a_1": [0, 0, 2], "a_2": "zeros"}, {"a": [4]}, [[[0, 0], [0, 0]], [[1, 1], [1, 1]]]),
        ("B", {"b_1": [1, 2, 3, 4, 5, 6]}, {}, [[1, 2, 3, 4, 5], [6, 0, 0, 0, 0]]),
        ("B", {"b": [[0, 1], [1, 4]]}, {}, [[0, 1, 0, 0, 0], [0, 0, 0, 0, 1]]),
        ("D", {"d": list("wxyz")}, {}, [[b"w", b"x"], [b"y", b"z"]]),
    ],
)
def test_filled_parts_fit_those_that_are_given(tf2, output, feeds, shapes, expected):
    assert tf2.eval(output, feeds, fill="ones", shapes=shapes).tolist() == expected


def test_parts_that_cannot_agree_are_refused(tf2):
    with pytest.raises(tfinspect.UsageError, match="ragged tensor in d, d_1: 3 values"):
        tf2.eval("D", {"d": list("xyz")}, fill="ones")
    with pytest.raises(tfinspect.UsageError, match=r"6 values do not fit the shape \[1,5\]"):
        tf2.eval("B", {"b_1": [1] * 6, "b_2": [1, 5]}, fill="ones")


def test_lasting_feeds_are_made_up_together(tf2):
    tf2.feed({"a": [4, 5]})
    assert [each.array.tolist() for each in tf2.feed({"a_1": "random", "a_2": "zeros"})] == [[0, 1], [0, 2]]
    tf2.unfeed()


def test_parts_that_a_tf2_graph_only_numbers(run):
    def f(r, s, plain):
        return tf.reduce_sum(r, 1), tf.sparse.to_dense(s), plain[0] * tf.cast(plain[1], tf.float32)

    plain = [tf.TensorSpec([None]), tf.TensorSpec([None], tf.int64)]
    specs = tf.RaggedTensorSpec([None, None], tf.float32), tf.SparseTensorSpec([None, None], tf.float32), plain
    path = write(tf.function(f, autograph=False).get_concrete_function(*specs).graph.as_graph_def())
    assert run("eval", path, "--fill", "ones", "--json").values == [[1], [[1]], [1]]


def test_parts_that_a_tf1_graph_does_not_declare(run):
    def build():
        named, nameless = (v1.sparse_placeholder(tf.float32, name=name) for name in ("s", None))
        for value, name in zip(dense(named, nameless, v1.ragged.placeholder(tf.float32, 2, ())), "abc", strict=True):
            tf.identity(value, name)

    assert run("eval", write(build), "a", "b", "c", "--fill", "ones", "--json").values == [[[1]], [[1]], [[[1]]]]


def test_parts_that_the_model_itself_joins(run):
    def build():
        values, splits = placeholder([None], "values"), placeholder([None], "splits", tf.int64)
        tf.identity(tf.RaggedTensor.from_row_splits(values, splits).to_tensor(), "padded")
        ends = placeholder([None], "ends", tf.int64)
        tf.identity(tf.reduce_sum(tf.RaggedTensor.from_row_splits(placeholder([None]) + 1, ends), 1), "sums")

    result = run("eval", write(build), "padded", "sums", "-f", "values=[4,5]", "--fill", "ones", "--json")
    assert result.values == [[[4, 5]], [2]]


def test_several_composites_in_one_run_of_numbers(run):
    def f(inputs):
        return tf.reduce_sum(inputs[1], 1), tf.sparse.to_dense(inputs[2]), tf.reduce_sum(inputs[3], 1), -inputs[0]

    ragged, sparse = tf.RaggedTensorSpec([None, None], tf.float32), tf.SparseTensorSpec([None, None], tf.float32)
    traced = tf.function(f, autograph=False).get_concrete_function([tf.TensorSpec([]), ragged, sparse, ragged])
    assert run("eval", write(traced.graph.as_graph_def()), "--fill", "ones", "--json").values == [[1], [[1]], [1], -1]


def test_a_signature_that_is_an_earlier_trace_of_the_declared_function(run):
    module = tf.Module()
    module.f = tf.function(lambda x: tf.sparse.to_dense(x), autograph=False)
    tf.saved_model.save(module, "saved", module.f.get_concrete_function(tf.SparseTensorSpec([None, 3], tf.float32)))
    assert run("eval", "saved", "--fill", "ones", "--json").values == [[[1, 0, 0]]]


def test_a_sparse_input_of_a_constant_shape(run):
    def build():
        indices = placeholder([None, 2], "at", tf.int64)
        tf.identity(tf.sparse.to_dense(tf.SparseTensor(indices, placeholder([None]), [2, 2])), "y")

    assert run("eval", write(build), "y", "-f", "x=[1,2,3]", "--fill", "ones", "--json").values == [[[1, 2], [3, 0]]]
