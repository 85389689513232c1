"""Sparse and ragged inputs and outputs."""

import tensorflow as tf
from graphs import v1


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
