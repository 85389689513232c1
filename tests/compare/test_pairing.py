"""Pairing by structure: numbers in names do not count, and no real change hides behind it."""

import random
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import keras_scope_number, placeholder, saved_v2, v1, write

FEED = ("--values", "-f", "x=[[-1,2,-3]]")


def rows(run, *words):
    return [(each["kind"], each["change"], each["name"]) for each in run("diff", *words, "--json").json]


def dense(x, name, seed, activation=tf.nn.relu):
    with tf.name_scope(name):
        kernel = tf.constant(np.random.default_rng(seed).normal(size=(3, 3)), tf.float32, name="kernel")
        return activation(tf.matmul(x, kernel))


def stack(path, seeds, first=0, **activations):
    """Layers that Keras would number from `first`. A seed stands for a layer's weights."""

    def build():
        x = placeholder((None, 3))
        for number, seed in enumerate(seeds, first):
            name = f"dense_{number}" if number else "dense"
            x = dense(x, name, seed, activations.get(name, tf.nn.relu))
        tf.identity(x, "y")

    return write(build, path)


@pytest.mark.parametrize("first", [1, 2, 7])
def test_shifted_numbers_do_not_count(run, first):
    result = run("diff", stack("a.pb", [1, 2, 3]), stack("b.pb", [1, 2, 3], first), *FEED, "--json")
    assert (result.json, f"dense/MatMul is dense_{first}/MatMul" in result.err) == ([], True)


def test_changes_go_by_the_first_models_names(run):
    ours = stack("a.pb", [1, 2, 3])
    assert rows(run, ours, stack("b.pb", [1, 9, 3], 1)) == [("weight", "changed", "dense_1/kernel")]
    assert rows(run, ours, stack("b.pb", [1, 2, 3], 1, dense_2=tf.nn.elu)) == [("op", "changed", "dense_1/Relu")]
    swapped = [("weight", "changed", "dense/kernel"), ("weight", "changed", "dense_1/kernel")]
    assert rows(run, ours, stack("b.pb", [2, 1, 3], 1)) == swapped


@pytest.mark.parametrize("first", [0, 5])
@pytest.mark.parametrize("at", [0, 1, 3])
def test_an_added_layer_is_one_change_even_among_its_like(run, first, at):
    seeds = [1, 2, 3]
    ours, theirs = stack("a.pb", seeds), stack("b.pb", [*seeds[:at], 9, *seeds[at:]], first)
    name = f"dense_{first + at}".removesuffix("_0")
    assert rows(run, ours, theirs) == rows(run, ours, theirs, "--by", "layer") == [("op", "added", name)]
    assert rows(run, theirs, ours) == [("op", "removed", name)]


def test_keras_exports_and_their_two_signatures(run):
    def export(path, *extra, activation="relu"):
        layers = [keras.layers.Dense(4, activation), *extra, keras.layers.Dense(4), keras.layers.Dense(2)]
        model = keras.Sequential([keras.Input((3,), name="x"), *layers])
        for seed, layer in enumerate(layer for layer in layers if layer not in extra):
            layer.kernel.assign(np.random.default_rng(seed).normal(size=layer.kernel.shape))
        model.export(path, verbose=False)
        return [layer.name for layer in layers]

    names = export("a")
    export("b", activation="elu")
    [(_, _, name)] = rows(run, "a", "b")
    assert re.search(rf"/{names[0]}{keras_scope_number()}/Relu$", name)
    assert name in run("ls", "a", "-1").out.split()
    export("c", keras.layers.LayerNormalization(name="norm"))
    [change] = run("diff", "a", "c", "--json").json
    assert (change["change"], change["name"]) == ("added", "norm")
    assert change["detail"].endswith(f"8 parameters; after {names[0]}; before {names[1]}")


def test_signatures_with_functions_of_their_own_each_report(run):
    def export(path, function):
        spec = tf.TensorSpec([2], name="x")
        signatures = {key: tf.function(lambda x: function(x, name="f")).get_concrete_function(spec) for key in "pq"}
        tf.saved_model.save(tf.Module(), path, signatures)
        return path

    assert len(rows(run, export("a", tf.sin), export("b", tf.cos))) == 2


def test_outputs_that_trade_places(run):
    def export(path, keys):
        with tf.Graph().as_default(), v1.Session() as session:
            x = placeholder((2,))
            v1.saved_model.simple_save(session, path, {"x": x}, dict(zip(keys, [tf.sin(x), tf.cos(x)], strict=True)))
        return path

    assert {row[2] for row in rows(run, export("a", "pq"), export("b", "qp"))} == {
        "serving_default/p",
        "serving_default/q",
    }


def test_without_a_signature_a_renamed_port_is_a_change(run):
    def named(x, y):
        return write(lambda: tf.identity(dense(placeholder((1, 3), x), "dense", 1), y), f"{x}{y}.pb")

    assert rows(run, named("x", "y"), named("x_1", "y")) == [("signature", "changed", "x")]
    assert rows(run, named("x", "y"), named("x", "z")) == [("signature", "changed", "y")]


def test_branches_and_loop_variables_that_trade_places(run):
    def branching(path, *functions):
        return saved_v2(lambda _, x: tf.cond(x[0] > 0, *(lambda f=f: f(x) for f in functions)), path=path)

    def looping(path, step):
        def serve(_, x):
            return tf.while_loop(lambda *_: True, lambda a, b: (a + b, a * b)[::step], (x, -x), maximum_iterations=2)[0]

        return saved_v2(serve, path=path)

    assert rows(run, branching("a", tf.sin, tf.cos), branching("b", tf.cos, tf.sin))
    assert rows(run, looping("c", 1), looping("d", -1))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_graph_equals_its_renumbered_copy_and_differs_from_a_rewired_one(run, seed):
    def graph(path, first, rewired=None):
        def build():
            chance, values = random.Random(seed), [placeholder((1, 3))]
            for number in range(8):
                picked = chance.randrange(len(values))
                other = values[picked - 1 if number == rewired else picked]
                with tf.name_scope(f"block_{number + first}"):
                    values.append(chance.choice([tf.subtract, tf.multiply])(dense(values[-1], "dense", 0), other))
            tf.identity(values[-1], "y")

        return write(build, path)

    ours = graph("a.pb", 0)
    assert rows(run, ours, graph("b.pb", 3)) == []
    [(kind, change, name)] = rows(run, ours, graph("c.pb", 3, rewired=5))
    assert (kind, change, name.split("/")[0]) == ("op", "changed", "block_5")


@pytest.mark.parametrize("flags", [(), ("--outputs-only",)])
def test_renumbered_random_ops_draw_alike(run, flags):
    def noisy(name):
        def build():
            x = placeholder((1, 3))
            with tf.name_scope(name):
                x += tf.random.uniform((3,))
            tf.identity(x, "y")

        return write(build, f"{name}.pb")

    assert rows(run, noisy("noise"), noisy("noise_1"), *FEED, *flags) == []


@pytest.mark.parametrize("activation", ["relu", None])
def test_a_layer_with_inner_scopes_stays_whole_when_all_weights_are_new(run, activation):
    def export(path, *activations):
        layers = [keras.layers.Dense(4, each) for each in activations]
        keras.Sequential([keras.Input((2, 4), name="x"), *layers]).export(path, verbose=False)
        return path

    found = rows(run, export("a", "relu", None), export("b", "relu", activation, None))
    assert [change for kind, change, _ in found if (kind, change) != ("weight", "changed")] == ["added"]


def test_ops_that_nothing_reads_pair_by_their_order(run):
    def graph(path, first):
        def build():
            for number in range(3):
                tf.constant(number, name=f"setting_{first + number}/unused")
            tf.identity(dense(placeholder((1, 3)), f"dense_{first}", 1), "y")

        return write(build, path)

    assert rows(run, graph("a.pb", 1), graph("b.pb", 2)) == []


def test_renumbered_keys_are_reported_and_their_values_still_pair(run):
    def export(path, first):
        return saved_v2(lambda _, x: {f"head_{first}": tf.sin(x), f"head_{first + 1}": tf.cos(x)}, path=path)

    paths = export("a", 9), export("b", 10)
    for flags in ([], ["--outputs-only"]):
        assert rows(run, *paths, "--values", "-f", "x=[1]", *flags) == [
            ("signature", "removed", "serving_default/head_9"),
            ("signature", "added", "serving_default/head_11"),
        ]
