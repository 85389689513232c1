"""Adding ops to a model, a scope at a time. The stored graph stays as it is: each step is a graph of its own."""

from collections.abc import Callable

from tfinspect.backends.base import Shapes
from tfinspect.backends.tensorflow.reader.bodies import GraphBody
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.nodes import Namer, Writer
from tfinspect.base.errors import UsageError
from tfinspect.base.text import some
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType


class Additions:
    """The ops that expressions have added to one model."""

    def __init__(
        self, stored: TensorFlowModel, shapes_of: Callable[[Graph], Shapes], ops: dict[str, Operation]
    ) -> None:
        self.stored, self.shapes_of, self.ops = stored, shapes_of, ops
        self._scopes: Namer | None = None

    def builder(self, step: str) -> "Builder":
        if self._scopes is None:
            self._scopes = Namer("")
            for taken in {name.partition("/")[0] for name in self.stored.graph.body.names}:
                self._scopes(taken)
        return Builder(self.stored, self._scopes(step), self._accept)

    def _accept(self, graph: Graph) -> None:
        if failures := self.shapes_of(graph).failures:
            raise UsageError(f"{some(failures.values(), 1)}. Check the shapes of its operands.")
        self.ops |= graph.by_name


class Builder:
    """See `OpBuilder`."""

    def __init__(self, stored: TensorFlowModel, scope: str, accept: Callable[[Graph], None]) -> None:
        self._stored, self.scope, self._accept = stored, scope, accept
        self._writer = Writer(None, Namer(f"{scope}/"))
        self._outside: dict[str, Operation] = {}

    def read(self, output: Output) -> str:
        self._outside[output.op.name] = output.op
        return output.name

    def constant(self, value: Array, dtype: DType) -> str:
        return self._writer.constant(value, dtype, name=self._writer.namer("Const"))

    def op(self, type: str, inputs: list[str], /, **attrs: object) -> str:
        for attr, allowed in self._stored.registry.allowed_types(type).items():
            if isinstance(dtype := attrs.get(attr), DType) and dtype not in allowed:
                raise UsageError(f"{type} does not take {dtype}. Cast it first, as in .cast(float32)")
        return self._writer.add(type, inputs, name=self._writer.namer(type), **attrs)

    def finish(self) -> Output:
        graph = Graph(GraphBody(self._writer.nodes, self._stored.library), self._stored.shapes, outside=self._outside)
        self._accept(graph)
        return graph.operations[-1].output(0)
