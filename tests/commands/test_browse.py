"""The commands that list and show ops and weights."""

import numpy as np
import tensorflow as tf
from graphs import KERNEL, net, saved_v1, scaled_with_a_spare, write


def test_ls_as_tsv_json_and_names(run):
    path = write(net)
    assert run("ls", path, "split", "-t", "Split").rows == [["split", "Split", "2", "float32,float32"]]
    assert run("ls", path, "dense/*", "-1").out.split() == ["dense/kernel", "dense/MatMul", "dense/Relu"]
    assert run("ls", path, r"^\w$", "--regex", "-1").out.split() == ["x", "y"]
    assert run("ls", path, "--for", "dense/MatMul", "-1").out.split() == ["x", "dense/kernel", "dense/MatMul"]
    [record] = run("ls", path, "twice", "-l", "--json").json
    assert record["inputs"] == ["split:1", "split:1"]
    assert record["control_inputs"] == ["guard"]
    assert record["outputs"] == [
        {"name": "twice:0", "dtype": "float32", "shape": [None, 2], "consumers": [{"op": "y", "index": 1}]}
    ]


def test_show_edges_and_types(run):
    path = write(net)
    shown = run("show", path, "y", "--json").json
    assert (shown["input_lists"], shown["attrs"]["N"]) == ({"values": 2, "axis": 1}, 2)
    assert [row[:4] for row in run("consumers", path, "split:1").rows] == [["twice", i, "AddV2", "1"] for i in "01"]
    assert [(r["op"], r["depth"]) for r in run("producers", path, "dense/Relu", "--depth", "2", "--json").json] == [
        ("dense/MatMul", 1),
        ("x", 2),
        ("dense/kernel", 2),
    ]
    assert run("controls", path, "guard", "--json").json == {"control_inputs": [], "control_outputs": ["twice"]}
    assert {"type": "Const", "count": 3, "registered": True} in run("types", path, "--json").json


def test_all_weights_include_small_constants_and_what_the_signature_does_not_need(run):
    def saved(*words):
        assert run("weights", *words, "--save", "weights.npz").status == 0
        with np.load("weights.npz") as arrays:
            return {name: array.tolist() for name, array in arrays.items()}

    path = saved_v1(scaled_with_a_spare)
    stored = {
        name: tf.train.load_variable(f"{path}/variables/variables", name).tolist() for name in ("scale", "offset")
    }
    assert saved(path) == {"scale": stored["scale"]}
    everything = saved(path, "--all")
    assert {name: everything[name] for name in stored} == stored
    assert saved(write(net)) == {"dense/kernel": KERNEL.tolist()}
    assert saved(write(net), "--all") == {"dense/kernel": KERNEL.tolist(), "split/split_dim": 1, "y/axis": 1}
