"""Builders for the tests' models. Each writes into the current folder, and returns the path."""

import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

import tfinspect

v1 = tf.compat.v1
ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_graphs"
DIGITS, KERAS, MOOD = SAMPLES / "digits.pb", SAMPLES / "digits_keras", SAMPLES / "mood"
PROGRAM = [sys.executable, "-m", "tfinspect"]
KERNEL = np.array([[1, -2, 0.5, 0], [2, 1, -1, 3], [0.5, -1, 2, -4]], np.float32)


def graph_def(build):
    with tf.Graph().as_default() as graph:
        build()
    return graph.as_graph_def()


def write(graph, path="graph.pb"):
    """Write a GraphDef, or the one that a function builds."""
    Path(path).write_bytes((graph_def(graph) if callable(graph) else graph).SerializeToString())
    return path


def write_text(text, path="graph.pbtxt"):
    Path(path).write_text(text if isinstance(text, str) else text_format.MessageToString(text), encoding="utf-8")
    return path


def node(graph, name):
    return next(each for each in graph.node if each.name == name)


def placeholder(shape=None, name="x", dtype=tf.float32):
    return v1.placeholder(dtype, shape, name)


def net(kernel=KERNEL, activation=tf.nn.relu):
    """x [?,3] → dense → split in two → y, with a control edge and an output that is read twice."""
    x = placeholder((None, 3))
    with tf.name_scope("dense"):
        hidden = activation(tf.matmul(x, tf.constant(kernel, name="kernel")), name="Relu")
    left, right = tf.split(hidden, 2, axis=1, name="split")
    with tf.control_dependencies([tf.no_op("guard")]):
        twice = tf.add(right, right, "twice")
    tf.concat([left, twice], 1, "y")


def session_values(graph, fetches, feeds):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph, name="")
        return session.run(fetches, feeds)


@contextmanager
def control_flow(version):
    (v1.enable_control_flow_v2 if version == 2 else v1.disable_control_flow_v2)()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def saved_v2(function, *specs, path="saved", **members):
    """A TF2 SavedModel whose signature is `function(module, *inputs)`."""
    module = tf.Module()
    for name, member in members.items():
        setattr(module, name, member)
    traced = tf.function(lambda *inputs: function(module, *inputs), autograph=False)
    specs = specs or [tf.TensorSpec([None], tf.float32, "x")]
    tf.saved_model.save(module, path, traced.get_concrete_function(*specs))
    return path


def saved_v1(build, path="saved", tag_sets=(("serve",),), **options):
    """A TF1 SavedModel. `build` returns the signature's inputs and outputs."""
    builder = v1.saved_model.Builder(path)
    with tf.Graph().as_default(), v1.Session() as session:
        signatures = {"serving_default": v1.saved_model.predict_signature_def(*build())}
        session.run(v1.global_variables_initializer())
        made = {name: make() for name, make in options.items()}
        builder.add_meta_graph_and_variables(session, list(tag_sets[0]), signatures, **made)
        for tags in tag_sets[1:]:
            builder.add_meta_graph(list(tags), signatures, **made)
    builder.save()
    return path


def scaled():
    x = placeholder((None,))
    return {"inp": x}, {"out": tf.multiply(x, v1.Variable(3.0, name="scale"), "scaled")}


def scaled_with_a_spare():
    """`scaled`, and a weight and an op that its signature does not need."""
    inputs, outputs = scaled()
    tf.add(inputs["inp"], v1.Variable([10.0, 20.0], name="offset"), "spare")
    return inputs, outputs


def checkpointed(build, prefix="training/model", **saver_options):
    """A .meta file and its checkpoint. Each variable is saved at one more than its initial value."""
    with tf.Graph().as_default(), v1.Session() as session:
        build()
        session.run(v1.global_variables_initializer())
        session.run([variable.assign_add(tf.ones_like(variable)) for variable in v1.global_variables()])
        Path(prefix).parent.mkdir(exist_ok=True)
        v1.train.Saver(**saver_options).save(session, prefix)
    return prefix


def keras_scope_number():
    """A pattern for what the installed Keras adds to a layer's scope. 3.12 numbers each; later releases add nothing."""
    import keras

    return r"_\d" if tuple(map(int, keras.__version__.split(".")[:2])) <= (3, 12) else ""


def keras_mlp():
    import keras

    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(4, activation="relu", name="hidden"), keras.layers.Dense(2, name="head")]
    return keras.Sequential([keras.Input((3,), name="x"), *layers], name="mlp")


def calling(functions, first="f0"):
    """A graph of one call into a library of float functions. Each is given as the names of those that it calls."""
    graph = graph_def(lambda: placeholder((2,)))
    graph.node.add(name="call", op=first, input=["x"])
    for name, callees in functions.items():
        function = graph.library.function.add()
        function.signature.name = name
        function.signature.input_arg.add(name="a", type=1)
        function.signature.output_arg.add(name="b", type=1)
        function.node_def.add(name="neg", op="Neg", input=["a"]).attr["T"].type = 1
        function.ret["b"] = "neg:y:0"
        for number, callee in enumerate(callees):
            function.node_def.add(name=f"c{number}", op=callee, input=[function.ret["b"]])
            function.ret["b"] = f"c{number}:b:0"
    return graph


ODD_NAMES = r"""
    node { name: "[bold]a\t\"<b>&amp;" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "b\033[2J\n\\" op: "Neg" input: "[bold]a\t\"<b>&amp;" attr { key: "T" value { type: DT_FLOAT } } }
"""


def kept(value):
    """TensorFlow renames an op that a function returns directly."""
    return tf.identity(value)


def load_with_control_flow(version, build):
    with control_flow(version):
        return tfinspect.load(write(build))


def chain():
    tf.negative(tf.square(placeholder((2,)), "middle"), "y")


def chain_with_custom_op(type):
    graph = graph_def(chain)
    node(graph, "middle").op = type
    node(graph, "middle").ClearField("attr")
    return graph
