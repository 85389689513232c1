"""Adding ops to a model, a scope at a time. The stored graph stays as it is: each step is a graph of its own."""

from collections.abc import Callable
from typing import Any

from tfinspect.analysis.inference import Shapes
from tfinspect.definitions import protos
from tfinspect.dtypes import DType
from tfinspect.errors import UsageError
from tfinspect.evaluate.nodes import Namer, Writer
from tfinspect.model import Graph, Operation, Output
from tfinspect.readers.bodies import GraphBody
from tfinspect.readers.stored import StoredModel
from tfinspect.text import some


class StepError(UsageError):
    """An ill-formed step. The message starts with the step's name."""


class Additions:
    """The ops that expressions have added to one model."""

    def __init__(self, stored: StoredModel, shapes_of: Callable[[Graph], Shapes], ops: dict[str, Operation]) -> None:
        self.stored, self.shapes_of, self.ops = stored, shapes_of, ops
        self._scopes: Namer | None = None

    def new_scope(self, step: str) -> str:
        if self._scopes is None:
            self._scopes = Namer("")
            for taken in {name.partition("/")[0] for name in self.stored.graph.body.names}:
                self._scopes(taken)
        return self._scopes(step)


class Step:
    """The ops of one step, while they are written."""

    def __init__(self, additions: Additions, name: str) -> None:
        self.name = name
        self.scope = additions.new_scope(name)
        self._additions = additions
        self._writer = Writer(protos.GraphDef().node, Namer(f"{self.scope}/"))
        self._outside: dict[str, Operation] = {}

    def error(self, problem: str) -> StepError:
        return StepError(f"{self.name}: {problem}")

    def read(self, output: Output) -> str:
        if not self._additions.stored.owns(output):
            raise self.error(f"{output.name} belongs to another model. Evaluate it there, and use the array.")
        self._outside[output.op.name] = output.op
        return output.name

    def constant(self, value: Any, dtype: DType) -> str:
        return self._writer.constant(value, dtype, name=self._writer.namer("Const"))

    def op(self, type: str, inputs: list[str], /, **attrs: object) -> str:
        for attr in self._additions.stored.registry.runnable[type].attr:
            dtype, allowed = attrs.get(attr.name), attr.allowed_values.list.type
            if allowed and isinstance(dtype, DType) and dtype.number not in allowed:
                raise self.error(f"{type} does not take {dtype}. Cast it first, as in .cast(float32)")
        return self._writer.add(type, inputs, name=self._writer.namer(type), **attrs)

    def finish(self) -> Output:
        """The output of the last op, once TensorFlow has accepted the step."""
        stored = self._additions.stored
        graph = Graph(GraphBody(self._writer.nodes, stored.library), outside=self._outside)
        graph.shape_of = stored.graph.shape_of
        if failures := self._additions.shapes_of(graph).failures:
            raise self.error(f"{some(failures.values(), 1)}. Check the shapes of its operands.")
        self._additions.ops |= graph.by_name
        return graph.operations[-1].output(0)
