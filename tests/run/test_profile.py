"""Time and memory by op."""

import json
from pathlib import Path

from graphs import (
    DIGITS,
    KERAS,
    MOOD,
)

import tfinspect


def test_profile_by_op_type_and_scope(run):
    words = ("profile", KERAS, "--fill", "ones", "--as-stored", "--runs", "2", "--json")
    ops = run(*words, "--chrome-trace", "t.json").json
    [relu] = [op for op in ops if op["name"].endswith("conv1/Relu")]
    assert (relu["bytes"], relu["calls"], relu["microseconds"] > 0) == (16 * 16 * 8 * 4, 1, True)
    assert relu["name"] in [event["name"] for event in json.loads(Path("t.json").read_text())["traceEvents"]]
    assert sum(row["calls"] for row in run(*words, "--by", "type").json if "Conv2D" in row["name"]) == 2
    assert any(row["name"].endswith("/conv1") for row in run(*words, "--by", "scope").json)


def test_profile_counts_the_calls_in_a_loop():
    with tfinspect.load(MOOD) as model:
        costs = model.profile(None, {"words": ["a", "b", "c"]}, runs=1).ops
    assert [cost.calls for cost in costs if cost.name.endswith("/running")] == [3]


def test_a_named_output_is_all_that_is_profiled(run):
    assert {row["type"] for row in run("profile", DIGITS, "conv1/Relu", "--fill", "ones", "--json").json} & {
        "Softmax",
        "MatMul",
    } == set()
    assert any("conv1" in name for name in run("profile", DIGITS, "conv1/Relu", "--fill", "ones", "-1").out.split())
