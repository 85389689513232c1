"""The shapes that have been inferred for one model file, so that each graph is inferred once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.traits import PLACEHOLDERS
from tfinspect.model import Graph, Operation, Output
from tfinspect.signatures.ports import stored_shape
from tfinspect.tensors.shapes import Shape
from tfinspect.viewable import current_view

if TYPE_CHECKING:
    from tfinspect.engine.client import Engine
    from tfinspect.inference.infer_shapes import Shapes


class KnownShapes:
    """`engine` is called only when something has to be inferred, so that TensorFlow starts no sooner."""

    def __init__(self, engine: Callable[[], Engine], path: str) -> None:
        self._engine, self._path = engine, path
        self._by_root: dict[Graph, Shapes] = {}
        self._lock = threading.RLock()  # the REPL infers in the background

    def under(self, stored: StoredModel, root: Graph, given: Mapping[Output, Shape] | None = None) -> Shapes:
        """The shapes of every output under `root`. With `given`, they are inferred anew from those."""
        from tfinspect.inference.infer_shapes import infer
        from tfinspect.inference.seen import mark_seen

        if given:
            return infer(stored, self._engine(), root, given)
        with self._lock:
            if root not in self._by_root:
                self._by_root[root] = infer(stored, self._engine(), root)
                if root is stored.graph and stored.kind != "tflite":
                    mark_seen(self._path)
            return self._by_root[root]

    def of(self, stored: StoredModel, op: Operation) -> tuple[Shape, ...]:
        """The shapes of an op's outputs. A placeholder states its own, so it does not start TensorFlow."""
        shapes = self._by_root.get(op.graph.root)
        if shapes is None and op.type in PLACEHOLDERS:
            return (stored_shape(Output(op, 0), stored.producer),)
        if shapes is None and (view := current_view.get()):
            view.used_stored_shapes = True
            return tuple(stored_shape(output, stored.producer) for output in op.outputs)
        return (shapes or self.under(stored, op.graph.root)).by_op.get(op, ())

    def at_once(self, stored: StoredModel, output: Output) -> Shape:
        """The inferred shape if there is one yet, or else the stored one."""
        shapes = self._by_root.get(output.op.graph.root)
        return shapes.of(output) if shapes else stored_shape(output, stored.producer)
