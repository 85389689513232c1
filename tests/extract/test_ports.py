"""Where a model is cut, and what its ports are called."""

import numpy as np
import pytest
import tensorflow as tf
from extract.written import extracted, types_in, value_of
from graphs import KERAS, KERNEL, net, placeholder, saved_v1, saved_v2, scaled, session_values, v1, write

import tfinspect

X = np.array([[1, 2, 3]], np.float32)


def test_ports_take_their_keys_and_inner_ops_lose_their_calls(run):
    made = run("freeze", KERAS, "-o", "out.pb", "--json").json
    assert [port["name"] for port in made["inputs"] + made["outputs"]] == ["image:0", "output_0:0"]
    read = run("io", "out.pb", "--json").json
    assert {key: made[key] for key in read} == read
    names = run("ls", "out.pb", "-1").out.split()
    assert len(names) == made["ops"] and any(name.endswith("conv1_1/Relu") or "conv1/Relu" in name for name in names)
    assert [name for name in names if "PartitionedCall" in name or "tfinspect" in name] == []


def test_a_cut_becomes_a_placeholder_with_the_inferred_shape():
    graph = extracted(write(net), "y", inputs="h=dense/Relu", shapes={"x": [5, 3]})
    assert "MatMul" not in types_in(graph)
    [h] = [node for node in graph.node if node.op == "Placeholder"]
    assert (h.name, tf.TensorShape(h.attr["shape"].shape)) == ("h", [5, 4])
    assert value_of(graph, h=[[1, 2, 3, 4]] * 5)[0].tolist() == [1, 2, 6, 8]


def test_an_output_that_others_read_and_a_second_output_keep_their_names():
    graph = extracted(write(net), ["dense/Relu", "split:1", "y"])
    hidden = np.maximum(X @ KERNEL, 0)
    got = session_values(graph, ["dense/Relu:0", "split:1"], {"x:0": X})
    assert np.array_equal(got[0], hidden) and np.array_equal(got[1], hidden[:, 2:])


def test_one_key_for_an_input_and_an_output_stays_in_a_signature():
    path = extracted(saved_v2(lambda _, x: {"x": x * 2}), path="served")
    assert tf.saved_model.load(path).signatures["serving_default"](x=tf.ones(2))["x"].numpy().tolist() == [2, 2]


def test_names_from_let_are_outputs(run):
    done = run("repl", write(net), "-c", "let total = y.sum()", "-c", "extract total -o out.pb")
    assert done.status == 0, done.err
    assert run("eval", "out.pb", "total", "-f", "x=[[1,2,3]]", "--json").values == [6.5 + 2 * 4.5]


def test_a_placeholder_with_a_default_keeps_it():
    def build():
        tf.multiply(placeholder((2,)), v1.placeholder_with_default(2.0, (), "gain"), "y")

    graph = extracted(write(build), "y")
    assert value_of(graph, x=[1, 2]).tolist() == [2, 4]
    assert value_of(graph, x=[1, 2], gain=3).tolist() == [3, 6]


def test_a_signature_input_that_is_computed_is_a_cut_unless_other_inputs_give_it():
    def build():
        inner = tf.square(placeholder(()))
        return {"inner": inner}, {"y": -inner}

    path = saved_v1(build)
    assert value_of(extracted(path), inner=3) == -3
    assert value_of(extracted(path, inputs="x"), x=3) == -9


def test_the_ports_of_a_tf1_savedmodel():
    assert value_of(extracted(saved_v1(scaled)), "out", inp=[1, 2]).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        (["dense/Relu", "--input", "twice"], 2, "No output needs twice"),
        (["a=y", "a=twice"], 2, "given twice"),
        (["a b=y"], 2, "not a name"),
        (["y*2"], 2, "needs a name"),
        (["--shape", "x=1,4"], 2, "does not fit"),
        (["--input", "x", "--const", "x=ones"], 2, "twice"),
    ],
)
def test_wrong_ports(run, tmp_path, words, status, says):
    assert run("extract", write(net), *words, "-o", "out.pb").fails(status, says)
    assert [path.name for path in tmp_path.iterdir()] == ["graph.pb"]


def test_a_value_in_a_loop_is_refused():
    path = saved_v2(lambda _, x: tf.while_loop(lambda v: v[0] < 9, lambda v: [tf.identity(tf.exp(v, "e"))], [x])[0])
    with pytest.raises(tfinspect.RunError, match="inside"):
        tfinspect.load(path).extract("out.pb", "e")
