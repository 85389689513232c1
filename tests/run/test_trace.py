"""Statistics of every output of one run, and the first op to go bad."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import (
    DIGITS,
    MOOD,
    control_flow,
    graph_def,
    net,
    placeholder,
    saved_v1,
    scaled_with_a_spare,
    session_values,
    write,
)

import tfinspect


def test_trace_equals_the_statistics_of_tensorflows_values():
    stored = tf.compat.v1.GraphDef.FromString(DIGITS.read_bytes())
    feeds = {"image:0": np.random.default_rng(0).random((2, 16, 16, 1), np.float32) * 255}
    with tfinspect.load(DIGITS) as model:
        traces = model.trace(None, feeds)
    names = [trace.name for trace in traces]
    assert sorted(names) == sorted(f"{each.name}:0" for each in stored.node)
    for trace, value in zip(traces, session_values(stored, names, feeds), strict=True):
        assert all(names.index(source.name) < names.index(trace.name) for source in trace.output.op.inputs)
        assert trace.shape == np.shape(value)
        assert trace.stats[:4] == pytest.approx(
            (np.min(value), np.max(value), np.mean(value), np.std(value)), rel=1e-3, abs=1e-4
        )


def test_trace_covers_calls_loops_and_branches(run):
    found = {
        r["name"].split("/")[-1] + r["type"] + str("then" in r["name"]): r
        for r in run("trace", MOOD, "-f", 'words=["good","awful"]', "--json").json
    }
    assert [found["running:0AddV2False"][key] for key in ("runs", "shape")] == [2, []]
    assert (found["running:0AddV2False"]["stats"]["min"], found["Const:0ConstTrue"]["stats"]) == (-1.5, None)


def test_trace_takes_every_kind_of_dtype(run):
    kinds = ["float16", "bfloat16", "uint8", "int16", "uint64", "bool", "complex64", "qint8"]
    path = write(lambda: [tf.identity(placeholder((2,), dtype=kind)) for kind in kinds])
    assert {
        record["dtype"]: record["stats"]["max"] for record in run("trace", path, "--fill", "ones", "--json").json
    } == dict.fromkeys(kinds, 1)


@pytest.mark.parametrize("version", [1, 2])
def test_first_bad_inside_a_loop_is_the_earliest(run, version):
    def build():
        def body(value):
            return [tf.identity(tf.math.log(tf.square(value, "echo") - 1, "culprit"))]

        tf.identity(tf.while_loop(lambda _: True, body, [placeholder(())], maximum_iterations=5)[0], "y")

    with control_flow(version):
        result = run("trace", write(build), "--first-bad", "-f", "x=2.1", "--json")
    [found] = result.json
    assert (result.status, found["type"], found["iteration"], found["stats"]["nan"]) == (1, "Log", 2, 1)
    assert found["inputs"][0]["stats"]["max"] == pytest.approx(np.log(np.log(2.1**2 - 1) ** 2 - 1) ** 2 - 1, rel=1e-3)


@pytest.mark.parametrize(
    ("mask", "x", "culprits"),
    [
        ([0, -np.inf], "1", []),
        ([-np.inf, -np.inf], "1", ["y:0"]),
        ([0, np.nan], "1", ["mask:0"]),
        ([0, 0], "nan", ["x:0"]),
    ],
)
def test_a_mask_is_no_finding_but_what_it_causes_is(run, mask, x, culprits):
    path = write(lambda: tf.nn.softmax(placeholder(()) + tf.constant(mask, tf.float32, name="mask"), name="y"))
    assert run("trace", path, "--first-bad", "-f", f"x={x}", "-1").out.split() == culprits


def test_all_traces_what_the_signature_does_not_need(run):
    def ranges(*options):
        found = run("trace", "saved", "-f", "inp=[1,2]", "-t", "Mul", "-t", "AddV2", *options, "--json").json
        return {each["name"]: (each["stats"]["min"], each["stats"]["max"]) for each in found}

    saved_v1(scaled_with_a_spare)
    assert ranges() == {"scaled:0": (3, 6)}
    assert ranges("--all") == {"scaled:0": (3, 6), "spare:0": (11, 22)}


def test_save_writes_tensorflows_values_of_the_listed_outputs(run):
    words = ("trace", write(net), "-f", "x=[[1,2,3]]")
    names = run(*words, "--save", "all.npz", "-1").out.split()
    assert {"x:0", "dense/Relu:0", "split:1", "y:0"} < set(names)
    wanted = session_values(graph_def(net), dict(zip(names, names, strict=True)), {"x:0": [[1, 2, 3]]})
    np.testing.assert_equal(dict(np.load("all.npz")), wanted)
    assert run(*words, "dense/Relu", "--save", "one.npy").status == 0
    np.testing.assert_equal(np.load("one.npy"), wanted["dense/Relu:0"])
    assert run(*words, "--save", "many.npy").fails(2, ".npz")


def test_save_with_first_bad_writes_the_culprit_and_its_inputs(run):
    path = write(lambda: tf.negative(tf.math.log(placeholder((2,)) - 2, "log")))
    assert run("trace", path, "--first-bad", "-f", "x=[1,3]", "--save", "bad.npz").status == 1
    np.testing.assert_equal(dict(np.load("bad.npz")), {"log:0": [np.nan, 0], "sub:0": [-1, 1]})


def test_each_of_many_outputs_gets_its_own_summary():
    """More than fit in one of the nodes that join summaries, and of several ranks."""

    def build():
        x = placeholder(())
        return [tf.fill([2] * (number % 4), x + number, f"y{number}") for number in range(300)]

    with tfinspect.load(write(build)) as model:
        traces = {trace.name: trace for trace in model.trace(None, {"x": 1})}
    found = [(traces[f"y{number}:0"].shape, traces[f"y{number}:0"].stats.max) for number in range(300)]
    assert found == [((2,) * (number % 4), number + 1) for number in range(300)]
