"""Change one thing in a random model. Where the real runtimes then differ, so does `diff`, and else it does not."""

import random
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from graphs import session_values
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import tfinspect

WIDTH = 4
SPEC = tf.TensorSpec((2, WIDTH), tf.float32, "x")
PURE = ("weight", "attribute", "axis", "edge", "epsilon", "branch", "condition", "loop", "port")
STATEFUL = ("table", "initial", "update", "sharing", "signature")  # a frozen graph has none of these
FORMS = ("saved", "tflite", "frozen", "lowered")  # the last has Switch and Merge ops for its branches and loops


class Mutant(tf.Module):
    """A chain of layers, one of each of some kinds. `changed` is the kind whose layer differs, if any."""

    def __init__(self, seed, kinds, changed=None):
        self._kinds, self._changed, self._rng = kinds, changed, np.random.default_rng(seed)
        self.kernels = {kind: self._variable((WIDTH, WIDTH)) for kind in kinds}
        self.rows, self.initial, self.total = self._variable((WIDTH, WIDTH)), self._variable(), self._variable()
        self.written = self._variable()
        self.read = self.written if changed == "sharing" else tf.Variable(self.written)
        entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2 + (changed == "table")], tf.int64))
        self.table = tf.lookup.StaticHashTable(entries, 0) if "table" in kinds else None
        if changed == "weight":
            self.kernels["weight"].assign_add(tf.eye(WIDTH) / 2)
        if changed == "initial":
            self.initial.assign_add(tf.ones(WIDTH))

    def _variable(self, shape=(WIDTH,)):
        return tf.Variable(self._rng.uniform(-1, 1, shape).astype("f4"))

    def serve(self, x):
        value = x
        with tf.name_scope("net"):
            for kind in (kind for kind in self._kinds if kind not in ("port", "signature")):
                with tf.name_scope(kind):
                    value = tf.sin(getattr(self, f"_{kind}")(value @ self.kernels[kind], value, kind == self._changed))
            with tf.name_scope("port"):
                outputs = [tf.cos(value + x), value * 2]
        return dict(zip(("y", "z")[:: -1 if self._changed == "port" else 1], outputs, strict=True))

    def second(self, x):
        with tf.name_scope("signature"):
            return {"w": x * (3.0 if self._changed == "signature" else 2.0)}

    def _weight(self, value, *_):
        return value

    def _attribute(self, value, _, is_changed):
        return tf.nn.leaky_relu(value - 0.5, 0.7 if is_changed else 0.2)

    def _axis(self, value, _, is_changed):
        return value @ tf.gather(self.rows * 1, [1, 0, 3, 2], axis=int(is_changed))

    def _edge(self, value, before, is_changed):
        return tf.cos(value) + tf.tanh(before if is_changed else value) * before

    def _epsilon(self, value, _, is_changed):
        return value + tf.math.log(tf.square(value) * 1e-9 + (1e-12 if is_changed else 1e-8)) / 9

    def _branch(self, value, before, is_changed):
        first, second = (before, value) if is_changed else (value, before)
        return tf.cond(tf.reduce_sum(value) > 0, lambda: first, lambda: second)

    def _condition(self, value, before, is_changed):
        tests = [tf.reduce_sum(value) > 0, tf.reduce_sum(value) < 0]
        chosen = tf.cond(tests[is_changed], lambda: tf.cos(value), lambda: tf.tanh(before))
        return chosen + tf.cast(tests[0], tf.float32) + tf.cast(tests[1], tf.float32)

    def _loop(self, value, before, is_changed):
        def step(n, a, b):
            mixed = tf.cos(a) - b
            return n + 1, mixed, b if is_changed else a

        return tf.while_loop(lambda n, *_: n < 3, step, (0, value, before))[1]

    def _table(self, value, *_):
        return value + tf.cast(self.table.lookup(tf.constant(["b"])), tf.float32)

    def _initial(self, value, *_):
        self.initial.assign_add(tf.ones(WIDTH) / 4)
        return value + self.initial

    def _update(self, value, _, is_changed):
        result = value + self.total
        self.total.assign_add(tf.ones(WIDTH) * (0.5 if is_changed else 1.0))
        return result

    def _sharing(self, value, *_):
        self.read.assign_add(tf.ones(WIDTH) / 8)
        result = value + self.read
        self.written.assign_add(tf.ones(WIDTH))
        return result


def written(mutant, form, name):
    functions = [
        tf.function(each, autograph=False).get_concrete_function(SPEC) for each in (mutant.serve, mutant.second)
    ]
    if form in ("frozen", "lowered"):
        graph = convert_variables_to_constants_v2(functions[0], lower_control_flow=form == "lowered").graph
        Path(name).write_bytes(graph.as_graph_def().SerializeToString())
        return name
    tf.saved_model.save(mutant, f"{name}.saved", {"serving_default": functions[0], "second": functions[1]})
    if form == "saved":
        return f"{name}.saved"
    converter = tf.lite.TFLiteConverter.from_saved_model(f"{name}.saved")
    converter.allow_custom_ops = True  # for the table
    Path(name).write_bytes(converter.convert())
    return name


def results(path, form, x):
    """What the real runtime gives in two calls of each signature."""
    if form in ("frozen", "lowered"):
        graph = tf.compat.v1.GraphDef.FromString(Path(path).read_bytes())
        return session_values(graph, ["Identity:0", "Identity_1:0"], {"x:0": x}) * 2
    if form == "saved":
        model = tf.saved_model.load(path)
        serve, second = (model.signatures[key] for key in ("serving_default", "second"))
    else:
        model = Interpreter(path)
        serve, second = map(model.get_signature_runner, ("serving_default", "second"))
    calls = [serve(x=x), serve(x=x), second(x=x)]
    return [np.array(call[key]) for call in calls for key in sorted(call)]


def test_diff_agrees_with_the_runtimes(seed):
    rng = random.Random(seed)
    forms = rng.choice(FORMS), rng.choice(FORMS)
    pool = PURE if {"frozen", "lowered"} & set(forms) else PURE + STATEFUL * 2
    changed = rng.choice(pool)
    kinds = list(dict.fromkeys([*rng.sample(pool, 2), changed]))
    rng.shuffle(kinds)
    changed = changed if rng.random() < 0.75 else None
    paths = [
        written(Mutant(seed, kinds, how), form, name)
        for how, form, name in zip((None, changed), forms, "ab", strict=True)
    ]
    x = np.random.default_rng(seed).uniform(-1, 1, SPEC.shape).astype("f4")
    gaps = [np.abs(a - b).max() for a, b in zip(*map(results, paths, forms, (x, x)), strict=False)]
    with tfinspect.load(paths[0]) as model:
        if forms.count("tflite") != 1:
            assert bool(model.diff(paths[1])) == bool(changed), (forms, kinds, changed)
        found = model.diff(paths[1], {model.io().inputs[0].name: x}, values=True, min_snr=70)
    values = [change for change in found if change.kind == "value"]
    if max(gaps) > 1e-2 or (max(gaps) < 1e-5 and not changed):  # a converter may also change a model by itself
        assert bool(values) == (max(gaps) > 1e-2), (forms, kinds, changed)
    if max(gaps) > 1e-2 and forms[0] != "tflite" and changed in ("weight", "attribute", "edge", "epsilon"):
        assert values[0].layer == changed, (forms, kinds)
