"""`random:LOW..HIGH`, and the note where plain `random` indexes a table."""

import numpy as np
import pytest
import tensorflow as tf
from feeding import fed
from graphs import placeholder, saved_v2, write

import tfinspect
from tfinspect.base.errors import UsageError


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("int32", 7, 9), ("int8", -128, -126), ("uint64", 2**64 - 3, 2**64 - 1), ("bool", 0, 1), ("int64", 4, 4)],
)
def test_integers_include_both_ends(dtype, low, high):
    assert set(fed(f"random:{low}..{high}", dtype, (200,))) == set(range(low, high + 1))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_floats_leave_out_the_high_end_however_they_round(dtype):
    values = np.array(fed("random:-0.5..2", dtype, (20_000,)))
    assert -0.5 <= values.min() < -0.49
    assert 1.98 < values.max() < 2


def test_ranges_of_scalars_huge_floats_and_complex_numbers_follow_the_seed():
    assert fed("random:3..3", "float32", ()) == 3
    assert np.isfinite(fed("random:-1.7e308..1.7e308", "float64", (50,))).all()
    value = fed("random:2..3", "complex64", ())
    assert (int(value.real), int(value.imag)) == (2, 2)
    assert fed("random:0..1", shape=(3,)) == fed("random:0..1", shape=(3,)) != fed("random:0..1", shape=(3,), seed=1)


@pytest.mark.parametrize(
    ("text", "dtype", "message"),
    [
        ("random:9..7", "int32", "Write random:7..9"),
        ("random:0...5", "float32", "not a range"),
        ("random:5", "int32", "not a range"),
        ("random:0..2.5", "int32", "not a whole number"),
        ("random:0..256", "uint8", "0 to 255"),
        ("random:0..1e99", "float32", "too large"),
        ("random:0..9", "string", "a range gives numbers"),
    ],
)
def test_a_range_that_does_not_fit(text, dtype, message):
    with pytest.raises(UsageError, match=message):
        fed(text, dtype, (2,))


def test_other_text_stays_text_for_a_string_input():
    assert fed("random:walk", "string", ()) == b"random:walk"
    assert fed('"random:0..9"', "string", ()) == b"random:0..9"


def lookups():
    table = tf.constant(np.arange(150, dtype=np.float32).reshape(50, 3))
    ids, real = placeholder((400,), "ids", tf.int32), placeholder((400,), "real")
    tf.gather(table, tf.where(ids < 0, ids + 50, ids), name="wrapped")
    tf.gather(table, tf.cast(real, tf.int64), name="rounded")
    tf.gather(table, tf.reshape(ids, (20, 20)), axis=1, name="columns")
    tf.gather(table * 2, ids, name="computed")
    tf.one_hot(ids, 7, name="hot")
    tf.gather(table[:2], ids, name="two")
    tf.gather(table, ids + 10, name="shifted")
    tf.gather(ids, [0], name="picked")


def test_the_advised_feed_reaches_every_row_and_no_further(caplog):
    with tfinspect.load(write(lookups)) as model:
        advised = {"wrapped": 49, "columns": 2, "computed": 49, "hot": 6, "two": None, "shifted": None, "picked": None}
        for name, high in advised.items():
            caplog.clear()
            model.eval(name, fill="random")
            assert f"'ids': 'random:0..{high}'" in caplog.text if high else "random:" not in caplog.text, name
        model.eval("rounded", fill="random")
        assert "tries only 0. To draw from them all: feeds={'real': 'random:0..50'}" in caplog.text
        caplog.clear()
        for rows in model.eval(["wrapped", "rounded"], {"ids": "random:0..49", "real": "random:0..50"}):
            assert set(rows[:, 0] // 3) == set(range(50))
        assert not caplog.text


def test_a_variable_behind_calls_and_a_loop(run):
    def embed(module, ids):
        look_up = tf.function(lambda row: tf.nn.embedding_lookup(module.table, row))
        return tf.map_fn(look_up, tf.cast(ids, tf.int64), fn_output_signature=tf.float32)

    path = saved_v2(embed, tf.TensorSpec((2, 3), tf.int32, "ids"), table=tf.Variable(tf.ones((30, 4))))
    assert run("eval", path, "--fill", "random").fails(0, "only 0 and 1", "-f ids=random:0..29")
    assert run("repl", path, "-c", "feed ids=random").fails(0, "ids=random:0..29")
