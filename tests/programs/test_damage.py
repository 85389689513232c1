"""Damage a random model. `check --strict` fails exactly when the real loader, or the first call, does."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from graphs import placeholder, saved_v1, v1
from lite import converted, edited
from tensorflow.core.protobuf import saved_model_pb2

WORDS = ["a", "b", "c", "d"]


def layers(rng, value):
    """Some steps on a float [2,4]."""
    steps = [
        lambda x: x @ np.full((4, 4), 0.25, "f4"),
        lambda x: tf.nn.relu(x + 0.5),
        tf.tanh,
        lambda x: tf.concat(tf.split(x, 2, 1)[::-1], 1),
        lambda x: tf.nn.softmax(x + np.where(np.tri(2, 4), rng.random(), -np.inf).astype("f4")),
    ]
    for step in rng.choices(steps, k=rng.randint(2, 4)):
        value = step(value)
    return value


def served(rng):
    """A TF1 SavedModel, with parts that its main op may or may not initialise."""
    starts = []

    def build():
        x = placeholder((2, 4))
        value = layers(rng, x * v1.Variable(2.0, name="scale"))
        if rng.random() < 0.5:
            local = v1.Variable(3.0, name="local", collections=[v1.GraphKeys.LOCAL_VARIABLES])
            starts.append(local.initializer)
            value *= local
        if rng.random() < 0.3:
            iterator = v1.data.make_initializable_iterator(tf.data.Dataset.from_tensors(1.0).repeat())
            starts.append(iterator.initializer)
            value += iterator.get_next()
        if rng.random() < 0.6:
            Path("words.txt").write_text("\n".join(WORDS) + "\n")
            size = rng.choice([None, len(WORDS)])
            entries = tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1, vocab_size=size)
            table = v1.lookup.StaticHashTable(entries, -1)
            starts.append(table.initializer)
            value += tf.cast(table.lookup(tf.constant("b")), tf.float32)
        return {"x": x}, {"y": tf.identity(value, "y")}

    def main_op():
        return tf.group([each for each in starts if rng.random() < 0.85])

    return Path(
        saved_v1(build, main_op=main_op, assets_collection=lambda: v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS))
    )


def damage_saved(rng, folder):
    model, words = (
        saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()),
        folder / "assets/words.txt",
    )
    nodes = model.meta_graphs[0].graph_def.node
    node = rng.choice([each for each in nodes if each.op in ("MatMul", "Relu", "Tanh", "Softmax", "Mul", "ConcatV2")])
    kind = rng.choice(["none", "none", "words", "words", "edge", "type", "dtype", "input", "variables", "asset"])
    if kind == "words" and words.exists():
        words.write_text(
            rng.choice(["a\nb\n", "a\n\nb\nc\nd\n", "a\nb\na\nd\n", "d\nc\nb\na\n", "a\nb\nc\nd\ne\n", ""])
        )
    elif kind == "asset" and words.exists():
        words.unlink()
        Path("words.txt").unlink()
    elif kind == "edge":
        node.input[0] = "absent"
    elif kind == "type":
        node.op += "V9"
    elif kind == "dtype":
        node.attr["T"].type = tf.float64.as_datatype_enum
    elif kind == "input":
        del node.input[-1]
    elif kind == "variables":
        shutil.rmtree(folder / "variables")
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())


def saved_works(folder):
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            v1.saved_model.load(session, ["serve"], str(folder))
            session.run("y:0", {"x:0": np.ones((2, 4))})
    except (tf.errors.OpError, ValueError, KeyError):
        return False
    return True


def damage_lite(rng, model):
    graph, code = model.subgraphs[0], rng.choice(model.operatorCodes)
    tensor = graph.tensors[rng.choice(graph.operators).outputs[0]]
    kind = rng.choice(["none", "version", "version", "builtin", "dtype", "quantized", "input"])
    if kind == "version":
        code.version = rng.choice([1, 2, 99])
    elif kind == "builtin":
        code.builtinCode = rng.choice([schema.BuiltinOperator.CALL, schema.BuiltinOperator.STABLEHLO_SORT])
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    elif kind in ("dtype", "quantized"):
        tensor.type = schema.TensorType.INT8 if kind == "quantized" else schema.TensorType.BOOL
    elif kind == "input":
        operator = rng.choice(graph.operators)
        operator.inputs = [*operator.inputs, operator.inputs[0]]


def lite_works(path):
    """In a process of its own, as LiteRT may crash."""
    script = (
        "import sys, ai_edge_litert.interpreter as i; m = i.Interpreter(sys.argv[1]); m.allocate_tensors(); m.invoke()"
    )
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=False).returncode == 0


def test_check_agrees_with_the_loader(seed, run):
    rng = random.Random(seed)
    if seed % 3:
        damage_saved(rng, path := served(rng))
        works = saved_works(path)
    else:
        whole = converted("whole.tflite", serving_default=(lambda x: layers(rng, x), tf.TensorSpec((2, 4), name="x")))
        works = lite_works(path := edited(whole, lambda model: damage_lite(rng, model)))
    result = run("check", path, "--strict")
    assert (result.status == 0) == works, result.out + result.err
