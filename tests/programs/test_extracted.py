"""Extracted equals original, on random programs, as stock TensorFlow runs both."""

import random
import re
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from extract.written import extracted, value_of
from graphs import placeholder, saved_v1, v1, write
from programs.generator import FREEZABLE, Program
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tfinspect


def test_an_extracted_program_equals_the_original(seed):
    program = Program(seed)
    path, feeds = program.save(), {"x": program.x}
    models = [tf.saved_model.load(each) for each in (path, extracted(path, path="served", feeds=feeds))]
    x = tf.constant(program.x)
    original, served = ([each.signatures["serving_default"](x=x)["y"] for _ in range(2)] for each in models)
    np.testing.assert_allclose(served, original, rtol=1e-4, atol=1e-5, err_msg="two runs, the second on changed state")
    if "assign" not in program.used:
        np.testing.assert_allclose(value_of(extracted(path, feeds=feeds), **feeds), original[0], rtol=1e-4, atol=1e-5)


def test_an_extracted_frozen_program_equals_the_original(seed):
    program = Program(seed, FREEZABLE)
    graph, feeds = program.frozen(), {"x": program.x}
    how = {"const": feeds} if seed % 2 else {"feeds": feeds}  # a constant input decides every branch outside a loop
    made = extracted(write(graph), "result", **how)
    got = value_of(made, "result", **how.get("feeds", {}))
    np.testing.assert_allclose(got, value_of(graph, "result", **feeds), rtol=1e-4, atol=1e-5)


def test_an_inner_value_keeps_the_state_that_it_reads(seed):
    """Each mark outside loops and branches, over three calls with new inputs."""
    program = Program(seed, ("arithmetic", "read", "assign", "call", "cond", "while_loop"), depth=1)
    path, inputs = program.save(), np.random.default_rng(seed).uniform(-2, 2, (3, 2)).astype("f4")
    with tfinspect.load(path) as model:
        outside = [mark for mark in program.marks if not re.search("/(then|else|body)/", model.op(mark).name)]
    mark = random.Random(seed).choice(outside)
    served = tf.saved_model.load(extracted(path, {"y": mark}, path="served"))
    for x, wanted in zip(inputs, program.marked(mark, inputs), strict=True):
        np.testing.assert_allclose(
            served.signatures["serving_default"](x=tf.constant(x))["y"], wanted, rtol=1e-4, atol=1e-5
        )


def test_other_sizes_and_inputs_that_are_no_placeholders(seed):
    """A TF1 model. Its stored shapes may be those of a batch of 1, and its signature may list an inner value."""
    rng, inner = random.Random(seed), {}
    steps = [
        lambda v: v / tf.cast(tf.shape(v)[0] + tf.size(v), tf.float32),
        lambda v: tf.reshape(tf.reshape(v, [-1]), tf.shape(v)),
        lambda v: tf.tanh(v * v1.Variable(rng.random())),
        lambda v: v - tf.reduce_mean(v, 0) / 2,
        lambda v: v + tf.ones(tf.shape(v)),
    ]

    def build():
        x = placeholder((None, 2))
        values = [x, tf.identity(tf.sin(x), "cut")]
        for step in rng.choices(steps, k=4):
            values.append(step(values[-1]))
        extra = rng.choice([None, values[2], tf.constant([[1.0, 2.0]])])
        inner.update({} if extra is None else {"extra": extra})
        return {"x": x, **inner}, {"y": tf.identity(values[-1] + (x if extra is None else extra), "y")}

    file = Path(path := saved_v1(build), "saved_model.pb")
    stored, sound = SavedModel.FromString(file.read_bytes()), shutil.copytree(path, "sound")
    for shape in (each for n in stored.meta_graphs[0].graph_def.node for each in n.attr["_output_shapes"].list.shape):
        if shape.dim and shape.dim[0].size == -1 and len(shape.dim) == 2 and seed % 2:
            shape.dim[0].size = 1
    for each in stored.meta_graphs[0].graph_def.node:
        if not each.attr["_output_shapes"].list.shape:
            del each.attr["_output_shapes"]
    file.write_bytes(stored.SerializeToString())
    cuts = ["cut"] * (rng.random() < 0.5 and not inner)
    graph = extracted(path, inputs=cuts)
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, ["serve"], sound)
        for rows in (1, 3):
            values = np.random.default_rng(rows).uniform(-1, 1, (3, rows, 2)).astype("f4")
            feeds = dict(zip(["x", *cuts, *inner], values, strict=False))
            feeds |= {"extra": values[1, :1]} if inner and inner["extra"].op.type == "Const" else {}
            names = {key: inner[key].name if key in inner else f"{key}:0" for key in feeds}
            wanted = session.run("y:0", {names[key]: value for key, value in feeds.items()})
            taken = {key: value for key, value in feeds.items() if key in {each.name for each in graph.node}}
            assert taken.keys() >= inner.keys()
            np.testing.assert_allclose(value_of(graph, **taken), wanted, rtol=1e-4, atol=1e-5)
