"""Recording which ops and outputs each call of a layer makes, while Keras traces a model. It runs in Keras's process.

A scope's name does not tell its layer: TensorFlow numbers a scope that is opened again, and Keras 2 reuses it.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tfinspect.graph.stored import KerasCall

_SOURCES = ("Placeholder", "Const")  # saving turns some of these into arguments, with other names


@contextmanager
def recording(keras: Any, model: Any) -> Iterator[list[list[KerasCall]]]:
    """Yields a list, which is filled when the block ends, with the calls in each graph that `model` was traced in."""
    import tensorflow as tf

    original, traces, found = keras.layers.Layer.__call__, dict[object, _Trace](), list[list[KerasCall]]()

    @functools.wraps(original)  # with Keras's module as its own, AutoGraph leaves it alone
    def call(layer: Any, *args: object, **named: object) -> object:
        graph = tf.compat.v1.get_default_graph() if tf.inside_function() else None
        trace = traces.setdefault(graph, _Trace(graph)) if graph and layer is model else traces.get(graph)
        run = functools.partial(original, layer, *args, **named)
        return trace.record(layer, run) if trace else run()

    keras.layers.Layer.__call__ = call
    try:
        yield found
    finally:
        keras.layers.Layer.__call__ = original
    found += [trace.calls() for trace in traces.values()]


class _Trace:
    def __init__(self, graph: Any) -> None:
        self._graph, self._counts = graph, Counter[tuple[str, ...]]()
        self._open: list[tuple[str, ...]] = []  # the paths of the calls that are under way
        self._ended: list[tuple[KerasCall, range, list[Any]]] = []  # each with its ops' numbers and its tensors

    def record(self, layer: Any, run: Callable[[], object]) -> object:
        import tensorflow as tf

        path = (*self._open[-1], layer.name) if self._open else ()
        earlier, self._counts[path] = self._counts[path], self._counts[path] + 1
        self._open.append((*path[:-1], f"{layer.name}@{earlier}") if earlier and path else path)
        start, scope = self._graph.num_operations(), f"{tf.get_current_name_scope()}/{layer.name}".strip("/")
        try:
            result = run()
        finally:
            path = self._open.pop()
        tensors = filter(tf.is_symbolic_tensor, tf.nest.flatten(result, expand_composites=True))
        call = KerasCall(path, type(layer).__name__, scope.count("/") + 1, (), ())
        self._ended.append((call, range(start, self._graph.num_operations()), list(tensors)))
        return result

    def calls(self) -> list[KerasCall]:
        """An inner call ends first, and so keeps its ops."""
        unclaimed, found = dict(enumerate(self._graph.get_operations())), []
        arguments = {tensor.name: place for place, tensor in enumerate(self._graph.inputs)}
        for call, numbers, tensors in self._ended:
            ops = [op.name for at in numbers if (op := unclaimed.pop(at, None)) and op.type not in _SOURCES]
            outputs = [arguments.get(tensor.name, tensor.name) for tensor in tensors if tensor.graph is self._graph]
            found.append(call._replace(ops=ops, outputs=outputs))
        return found
