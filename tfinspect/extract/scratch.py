"""TensorFlow's answers to the small questions that simplifying a graph raises."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

from tfinspect.engine.client import Engine, TensorFlowError
from tfinspect.engine.messages import InferWhole, RawTensor
from tfinspect.engine.sessions import SessionConfig, SessionHandle
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.order import dependency_order
from tfinspect.inference.infer_shapes import Shapes, infer
from tfinspect.rewrite.standalone.encoding import as_model
from tfinspect.rewrite.standalone.net import Program
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.shapes import Shape


class Scratch:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def infer(self, graph_def: bytes, names: Sequence[str]) -> Sequence[Sequence[Shape]] | None:
        try:
            return self._engine.ask(InferWhole(graph_def, names))
        except TensorFlowError:
            return None

    def run(self, graph_def: bytes, feeds: Mapping[str, RawTensor], fetches: Sequence[str]) -> list[Array] | None:
        with closing(SessionHandle(self._engine, SessionConfig(cpus=1))) as session:
            try:
                session.extend(graph_def)
                return session.run(feeds, fetches, [])[0]
            except TensorFlowError:
                return None

    def inspect(self, program: Program) -> tuple[StoredModel, Shapes]:
        """A program as a model, with its shapes."""
        model = as_model(program, self._engine.ready())
        ops = dependency_order(model.graph.expanded())
        return model, infer(model, self._engine, model.graph, among=ops, is_scratch=True)

    def shapes(self, program: Program) -> Callable[[str], Shape]:
        """The shape of each edge at a program's top level."""
        model, shapes = self.inspect(program)
        return lambda edge: shapes.of(output) if (output := model.output(edge)) else None
