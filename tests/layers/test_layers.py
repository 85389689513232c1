"""Layers, held against Keras's own account of a model."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import DIGITS, KERAS, control_flow, net, placeholder, v1, write
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfinspect

TOKENS = np.array([[3, 1, 4, 1, 5]], np.int32)


class Block(layers.Layer):
    def __init__(self, **named):
        super().__init__(**named)
        self.attend, self.norm = layers.MultiHeadAttention(2, 4, name="attend"), layers.LayerNormalization(name="norm")

    def call(self, value):
        return self.norm(value + self.attend(value, value))


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    """A Keras model, and the folder of its export."""
    keras.utils.set_random_seed(0)
    tokens = keras.Input((5,), dtype="int32", name="tokens")
    block = Block(name="block")(layers.Embedding(50, 8, name="embed")(tokens))
    scaled = layers.Normalization(name="scale")
    scaled.adapt(np.random.default_rng(0).random((4, 5, 8)))
    joined = layers.Add(name="skip")([block, scaled(block)])
    steps, state = layers.GRU(3, return_sequences=True, return_state=True, name="gru")(joined)
    merged = layers.Concatenate(name="join")([layers.Flatten(name="flat")(steps), state])
    model = keras.Model(tokens, layers.Dense(2, name="head")(merged), name="text")
    model.export(path := tmp_path_factory.mktemp("text") / "model", verbose=False)
    return model, path


def keras_output(model, name):
    return keras.Model(model.input, model.get_layer(name).output)(TOKENS)


def test_a_summary_has_the_layers_shapes_and_parameters_of_keras(run, text):
    model, path = text
    rows = run("summary", path, "--json").json
    assert [(row["name"], row["parameters"]) for row in rows] == [(e.name, e.count_params()) for e in model.layers[1:]]
    for row in rows:
        wanted = [list(each.shape) for each in keras.tree.flatten(model.get_layer(row["name"]).output)]
        assert sorted((output["shape"] for output in row["outputs"]), key=len) == sorted(wanted, key=len)
    attention = 4 * 5 * 8 * 8 + 2 * 2 * 5 * 5 * 4
    macs = {"block": attention, "gru": 5 * (8 + 3) * 9, "head": 18 * 2}
    assert {row["name"]: row["macs"] for row in rows if row["macs"] != 0} == macs
    table = run("summary", path, "--format", "table").out
    assert f"{model.count_params():,} parameters" in table


def test_the_parts_of_a_layer(run, text):
    rows = run("summary", text[1], "block", "--json").json
    assert [(row["name"], row["kind"], row["parameters"]) for row in rows] == [
        ("block/attend", "Attention", 288),
        ("block/add", "AddV2", 0),
        ("block/norm", "LayerNorm", 16),
    ]
    deep = run("summary", text[1], "--depth", "3", "--json").json
    assert [row["parameters"] for row in deep if row["name"] == "block/attend/query"] == [72]
    assert run("summary", text[1], "blok").fails(2, "no layer", "block")


def test_a_layer_is_fetched_fed_and_used_in_an_expression(text):
    model, path = text
    block, feeds = keras_output(model, "block"), {"tokens": TOKENS}
    with tfinspect.load(path) as ours:
        for name in ("block", "norm", "block/norm", "layer:block"):
            np.testing.assert_allclose(ours.eval(name, feeds), block, atol=1e-5)
        np.testing.assert_allclose(ours.eval("block.max()", feeds), np.max(block), atol=1e-5)
        np.testing.assert_allclose(ours.eval(None, {"block": block.numpy()})[0], model(TOKENS), atol=1e-5)
        assert sorted(each.shape for each in ours.eval("gru", feeds)) == [(1, 3), (1, 5, 3)]
        assert [each.shape for each in ours.eval("s*", feeds)] == [(1, 5, 8)] * 2
        for wrong in (lambda: ours.eval("gru.max()", feeds), lambda: ours.eval(None, {"gru": 0})):
            with pytest.raises(tfinspect.UsageError, match="has 2 outputs"):
                wrong()
        with pytest.raises(tfinspect.UsageError, match="No layer or op matches"):
            ours.eval("zz*", feeds)


def test_a_frozen_model_has_the_same_layers():
    loaded = tf.saved_model.load(KERAS)
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"]).graph.as_graph_def()
    with tfinspect.load(KERAS) as saved, tfinspect.load(write(frozen)) as graph:
        rows = [[(row.name, row.kind, row.parameters, row.macs) for row in each.summary()] for each in (saved, graph)]
    assert rows[0] == rows[1]
    assert ("conv2", "Conv2D", 1168, 8 * 8 * 16 * 3 * 3 * 8) in rows[0]


def test_show_trace_and_profile_go_by_layer(run):
    shown = run("show", KERAS, "conv2", "--json").json
    assert [each["shape"] for each in (*shown["inputs"], *shown["outputs"])] == [[None, 8, 8, 8], [None, 8, 8, 16]]
    assert sorted(each["name"] for each in shown["weights"]) == ["digits/conv2/bias", "digits/conv2/kernel"]
    assert shown["types"]["Conv2D"] == 1
    names = [row["name"] for row in run("summary", KERAS, "--json").json]
    assert [row["layer"] for row in run("trace", KERAS, "--by", "layer", "--fill", "ones", "--json").json] == names
    timed = ("--fill", "ones", "--runs", "1", "--json")
    assert {"conv1", "conv2"} <= {row["layer"] for row in run("profile", KERAS, "--by", "layer", *timed).json}
    scopes = [row["name"] for row in run("profile", KERAS, "--by", "scope", *timed).json]
    assert len([name for name in scopes if name.endswith("conv1")]) == 1
    assert all(row["microseconds"] > 0 for row in run("summary", DIGITS, "--time", *timed).json if row["macs"])


def test_wrappers_of_a_tf1_graph_are_looked_through(run):
    def dense(value, name):
        with tf.name_scope(name):
            return tf.nn.relu(tf.matmul(value, v1.Variable(tf.ones((3, 3)), name="w")))

    def build():
        value = placeholder((None, 3))
        with tf.name_scope("net"):
            with tf.name_scope("encoder"):
                value = dense(value, "a") + dense(value, "b")
            dense(value, "out")

    rows = run("summary", write(build), "--shape", "x=4,3", "--json").json
    assert [(row["name"], row["parameters"], row["macs"]) for row in rows] == [
        ("encoder/a", 9, 36),
        ("encoder/b", 9, 36),
        ("encoder/add", 0, 0),
        ("out", 9, 36),
    ]
    assert run("eval", write(net), "dense", "-f", "x=[[1,0,0]]", "--json").values == [[[1, 0, 0.5, 0]]]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_loop_multiplies_the_work_if_its_count_is_known(run, version, is_fixed):
    def build():
        bound = 7 if is_fixed else placeholder((), "n", tf.int32)
        start = (0, placeholder((2, 2)))
        tf.identity(tf.while_loop(lambda n, _: n < bound, lambda n, v: (n + 1, v @ v), start)[1], "y")

    with control_flow(version):
        rows = run("summary", write(build), "--json").json
    assert [row["macs"] for row in rows] == [7 * 8 if is_fixed else None]


@pytest.mark.parametrize(
    ("product", "wanted"),
    [
        (lambda x: tf.nn.depthwise_conv2d(x, tf.ones((3, 3, 4, 2)), [1] * 4, "SAME"), 6 * 6 * 8 * 9),
        (lambda x: tf.nn.conv2d(x, tf.ones((3, 3, 2, 6)), 2, "SAME"), 3 * 3 * 6 * 9 * 2),
        (lambda x: tf.nn.conv2d_transpose(x, tf.ones((2, 2, 5, 4)), (1, 12, 12, 5), 2), 6 * 6 * 4 * 4 * 5),
        (lambda x: tf.einsum("...c,cd->...d", x, tf.ones((4, 5))), 6 * 6 * 4 * 5),
        (lambda x: tf.matmul(x, x, adjoint_b=True), 6 * 6 * 6 * 4),
        (lambda x: tf.reshape(x, (-1, 4)) @ tf.ones((4, 3)), 6 * 6 * 4 * 3),
    ],
)
def test_multiply_accumulates(product, wanted):
    with tfinspect.load(write(lambda: product(placeholder((None, 6, 6, 4))))) as model:
        assert model.summary().macs == wanted


def test_an_op_comes_before_a_layer_of_its_name_and_says_so(run):
    def build():
        with tf.name_scope("first"):
            value = tf.add(placeholder(()), 1.0, "add")
        with tf.name_scope("add"):
            tf.negative(value)

    result = run("eval", path := write(build), "add", "-f", "x=1", "--json")
    assert result.values == [2]
    assert "layer:add" in result.err
    assert run("eval", path, "layer:add", "-f", "x=1", "--json").values == [-2]


def test_a_bad_weight_is_named_with_its_element(run):
    kernel = np.ones((3, 4), np.float32)
    kernel[2, 1] = np.nan
    [found] = run("trace", write(lambda: net(kernel)), "--first-bad", "--fill", "ones", "--json").json
    assert (found["weight"], found["index"]) == ("dense/kernel", [2, 1])
