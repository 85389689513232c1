"""Weights that are read a piece at a time."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from graphs import placeholder, saved_v2, write

from tfinspect.tensors.stats import PIECE

VALUES = np.random.default_rng(0).normal(3, 2, 2 * PIECE + 5).astype(np.float32)
VALUES[[0, PIECE, -2, -1]] = 0, -40, 50, np.nan


def as_constant():
    return write(lambda: tf.add(placeholder(()), tf.constant(VALUES, name="w"), "y"))


def as_variable():
    return saved_v2(lambda module, x: module.w + x, w=tf.Variable(VALUES, name="w"))


@pytest.mark.parametrize("save", [as_constant, as_variable])
def test_statistics_and_check_reach_the_last_piece(run, save):
    path, finite = save(), VALUES[:-1].astype(float)
    [weight] = run("weights", path, "--stats", "--json").json
    wanted = {"min": -40, "max": 50, "mean": finite.mean(), "std": finite.std(), "zeros": 1, "nan": 1}
    assert {key: weight["stats"][key] for key in wanted} == pytest.approx(wanted, rel=1e-12)
    assert [finding["rule"] for finding in run("check", path, "--json").json] == ["non-finite-weight"]


def test_a_flipped_bit_in_the_first_piece_gives_no_statistics(run):
    [data] = Path(as_variable()).glob("variables/*.data-*")
    content = bytearray(data.read_bytes())
    content[content.index(VALUES[1:9].tobytes())] ^= 1
    data.write_bytes(content)
    result = run("weights", "saved", "--stats")
    assert (result.fails(4, "checksum"), result.out) == (True, "")
    assert [finding["rule"] for finding in run("check", "saved", "--json").json] == ["missing-weights"]
