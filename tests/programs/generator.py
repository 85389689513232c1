"""Small random `tf.function` programs. A seed gives one program, which TensorFlow can run eagerly or save.

A program is a chain of steps, each from a float32 pair to a float32 pair. Steps nest, and after each stands a *mark*:
an op named `markN`. An eager run records every value that passes each mark, which is the oracle for inner values.
"""

import random
from collections import defaultdict
from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

PLAIN = ("arithmetic", "read", "assign", "table", "strings", "gradient")
NESTING = ("cond", "while_loop", "switch_case", "map_fn", "tensor_array", "call", "compiled")
KINDS = PLAIN + NESTING
FREEZABLE = tuple(kind for kind in KINDS if kind not in ("assign", "table"))
INITIAL = np.array([0.5, -0.25], np.float32)
SPEC = tf.TensorSpec((2,), tf.float32, "x")


class Program:
    def __init__(self, seed, kinds=KINDS, depth=3):
        self.marks = []
        self.used = set()
        self._random, self._kinds = random.Random(seed), kinds
        self._marking = True
        self._seen = None
        self.x = np.array([self._number(), self._number()], np.float32)
        self._body = self._chain(depth, self._random.randint(2, 3))
        self.module = tf.Module()
        self.module.state = tf.Variable(INITIAL, name="state")
        if "table" in self.used:
            pairs = tf.lookup.KeyValueTensorInitializer(tf.constant([0, 1, 2], tf.int64), [0.25, -0.5, 0.75])
            self.module.table = tf.lookup.StaticHashTable(pairs, 0.125)

    def save(self, path="program"):
        """Write it as a SavedModel with the input `x` and the output `y`, and the variable at its initial value.

        The signature `reset` gives the variable's value, and sets it back.
        """
        state = self.module.state
        state.assign(INITIAL)

        @tf.function(input_signature=[], autograph=False)
        def reset():
            was = state.read_value()
            state.assign(INITIAL)
            return {"was": was}

        tf.saved_model.save(self.module, path, {"serving_default": self._traced(), "reset": reset})
        return path

    def frozen(self):
        """The program as a GraphDef with TF1 control flow, the input `x` and the output `result`."""
        self.module.state.assign(INITIAL)
        return convert_variables_to_constants_v2(self._traced()).graph.as_graph_def()

    def _traced(self):
        function = tf.function(lambda x: {"y": tf.identity(self._body(x), "result")}, autograph=False)
        return function.get_concrete_function(SPEC)

    def inner_values(self):
        """Each mark's values in order, from an eager run that starts with the initial state."""
        self.module.state.assign(INITIAL)
        self._seen = seen = defaultdict(list)
        self._body(tf.constant(self.x))
        self._seen = None
        return {mark: seen[mark] for mark in self.marks}

    def marked(self, mark, inputs):
        """A mark's value in each of some eager calls, which start with the initial state."""
        self.module.state.assign(INITIAL)
        self._seen = seen = defaultdict(list)
        for x in inputs:
            self._body(tf.constant(x))
        self._seen = None
        return seen[mark]

    def _number(self):
        return round(self._random.uniform(-2, 2), 2)

    def _chain(self, depth, length=None):
        steps = [self._step(depth) for _ in range(length or self._random.randint(1, 2))]

        def run(value):
            for step in steps:
                value = step(value)
            return value

        return run

    def _step(self, depth):
        nests = depth and self._random.random() < 0.6
        kind = self._random.choice([each for each in self._kinds if (each in NESTING) == bool(nests)])
        self.used.add(kind)
        step = getattr(self, f"_{kind}")(max(depth - 1, 0))
        if not self._marking:
            return step
        self.marks.append(mark := f"mark{len(self.marks)}")

        def marked(value):
            value = tf.identity(tf.ensure_shape(step(value), (2,)), mark)
            if self._seen is not None:
                self._seen[mark].append(value.numpy())
            return tf.identity(value)  # TensorFlow renames an op that a function returns directly

        return marked

    def _arithmetic(self, _):
        squash, scale, shift = self._random.choice([tf.sin, tf.cos, tf.tanh]), self._number(), self._number()
        return lambda value: squash(value * scale + shift)

    def _read(self, _):
        return lambda value: tf.sin(value + self.module.state)

    def _assign(self, _):
        adds = self._random.random() < 0.5

        def assign(value):
            state = self.module.state
            state.assign_add(tf.sin(value)) if adds else state.assign(tf.cos(value))
            return value * 0.5

        return assign

    def _table(self, _):
        return lambda value: value + self.module.table.lookup(tf.cast(tf.abs(value) * 2.9, tf.int64))

    def _strings(self, _):
        def through_text(value):
            digits = tf.strings.join([tf.strings.as_string(tf.cast(value * 6.3, tf.int32)), ".5"])
            return tf.strings.to_number(digits) / 8

        return through_text

    def _gradient(self, depth):
        # TensorFlow copies the functions that it differentiates, so a mark in them would name several ops.
        outer = self._kinds, self._marking
        self._kinds, self._marking = ("arithmetic", "cond", "while_loop", "call"), False
        body = self._chain(min(depth, 1))
        self._kinds, self._marking = outer

        def differentiate(value):
            with tf.GradientTape() as tape:
                tape.watch(value)
                result = body(value)
            return tf.tanh(tape.gradient(result, value))

        return differentiate

    def _cond(self, depth):
        threshold, then, otherwise = self._number() / 3, self._chain(depth), self._chain(depth)
        return lambda value: tf.cond(value[0] > threshold, lambda: then(value), lambda: otherwise(value))

    def _switch_case(self, depth):
        branches = [self._chain(depth, 1) for _ in range(3)]

        def switch(value):
            index = tf.cast(tf.abs(value[1]) * 4.7, tf.int32) % 3
            return tf.switch_case(index, [lambda branch=branch: branch(value) for branch in branches])

        return switch

    def _while_loop(self, depth):
        turns, body = self._random.randint(0 if self._marking else 1, 3), self._chain(depth)
        return lambda value: tf.while_loop(lambda n, _: n < turns, lambda n, v: (n + 1, body(v)), (0, value))[1]

    def _map_fn(self, depth):
        body = self._chain(depth)
        return lambda value: tf.reduce_mean(tf.map_fn(body, tf.stack([value, -value]), parallel_iterations=1), 0)

    def _tensor_array(self, depth):
        body = self._chain(depth)

        def collect(value):
            def turn(n, current, rows):
                current = body(current)
                return n + 1, current, rows.write(n, current)

            empty = tf.TensorArray(tf.float32, 2, element_shape=(2,))
            return tf.reduce_mean(tf.while_loop(lambda n, *_: n < 2, turn, (0, value, empty))[2].stack(), 0)

        return collect

    def _compiled(self, depth):
        outer = self._kinds
        self._kinds = tuple(kind for kind in outer if kind not in ("table", "strings", "gradient"))
        body = self._chain(min(depth, 1))
        self._kinds = outer
        compiled = partial(tf.function, autograph=False, jit_compile=True)
        return lambda value: body(value) if tf.executing_eagerly() else compiled(body)(value)

    def _call(self, depth):
        body = self._chain(depth)
        return lambda value: body(value) if tf.executing_eagerly() else tf.function(body, autograph=False)(value)
