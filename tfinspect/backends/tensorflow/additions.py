"""Adding the ops of expressions to a model. The stored graph is unchanged: each step is a graph with its own scope."""

from tfinspect.backends.base import Backend
from tfinspect.backends.tensorflow.reader.bodies import GraphBody
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.rewrite.nodes import Namer, Writer
from tfinspect.base.errors import UsageError
from tfinspect.base.text import some
from tfinspect.model import Graph, Operation, Output
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType


def scope_namer(stored: TensorFlowModel) -> Namer:
    """Gives out scopes that the model does not use."""
    namer = Namer("")
    for taken in {name.partition("/")[0] for name in stored.graph.body.names}:
        namer(taken)
    return namer


class Builder:
    """See `OpBuilder`."""

    def __init__(self, backend: Backend, stored: TensorFlowModel, scope: str) -> None:
        self._backend, self._stored, self.scope = backend, stored, scope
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
        if failures := self._backend.shapes(graph).failures:
            raise UsageError(f"{some(failures.values(), 1)}. Check the shapes of its operands.")
        self._backend.added_ops |= graph.by_name
        return graph.operations[-1].output(0)
