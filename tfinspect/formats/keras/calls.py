"""Recording which ops and outputs each call of a layer makes, while Keras traces a model. It runs in Keras's process.

A scope's name does not tell its layer: TensorFlow numbers a scope that is opened again, and Keras 2 reuses it.
"""

import functools
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfinspect.graph.stored import KerasCall

_SOURCES = ("Placeholder", "Const")  # saving turns some of these into arguments, with other names


@contextmanager
def recording(keras: Any, model: Any) -> Iterator[list[KerasCall]]:
    """Yields a list, which is filled when the block ends. It is about the first graph in which `model` is called."""
    import tensorflow as tf

    original, graphs, found = keras.layers.Layer.__call__, list[Any](), list[KerasCall]()
    paths: list[tuple[str, ...]] = []  # of the calls that are under way
    counts: Counter[tuple[str, ...]] = Counter()
    spans = []

    @functools.wraps(original)  # with Keras's module as its own, AutoGraph leaves it alone
    def call(layer: Any, *args: object, **named: object) -> object:
        graph = tf.compat.v1.get_default_graph() if tf.inside_function() else None
        if layer is model and graph and not graphs:
            graphs.append(graph)
        elif not (paths and graph is graphs[0]):
            return original(layer, *args, **named)
        path = (*paths[-1], layer.name) if paths else ("",)
        earlier, counts[path] = counts[path], counts[path] + 1
        paths.append((*path[:-1], f"{layer.name}@{earlier}") if earlier else path)
        start, scope = graphs[0].num_operations(), f"{tf.get_current_name_scope()}/{layer.name}".strip("/")
        try:
            result = original(layer, *args, **named)
        finally:
            path = paths.pop()
        tensors = filter(tf.is_symbolic_tensor, tf.nest.flatten(result, expand_composites=True))
        spans.append((path, layer, scope.count("/") + 1, start, graphs[0].num_operations(), list(tensors)))
        return result

    keras.layers.Layer.__call__ = call
    try:
        yield found
    finally:
        keras.layers.Layer.__call__ = original
    if not graphs:
        return
    unclaimed = dict(enumerate(graphs[0].get_operations()))
    arguments = {tensor.name: place for place, tensor in enumerate(graphs[0].inputs)}
    for path, layer, depth, start, end, tensors in spans:  # an inner call ends first, and so keeps its ops
        ops = [op.name for at in range(start, end) if (op := unclaimed.pop(at, None)) and op.type not in _SOURCES]
        outputs = [arguments.get(tensor.name, tensor.name) for tensor in tensors if tensor.graph is graphs[0]]
        found.append(KerasCall(path[1:], type(layer).__name__, depth, ops, outputs))
