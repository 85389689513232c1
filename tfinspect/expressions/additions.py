"""Adding ops to a model, a scope at a time. The stored graph stays as it is: each step is a graph of its own."""

from collections.abc import Callable

from tfinspect.errors import UsageError
from tfinspect.feeds.convert import convert
from tfinspect.feeds.slot import UnfitError
from tfinspect.formats.tensorflow.bodies import GraphBody
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.inference.infer_shapes import Shapes
from tfinspect.model import Graph, Operation, Output
from tfinspect.rewrite.nodes import Namer, Writer
from tfinspect.tensors import dtypes
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType
from tfinspect.text import brief, some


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
        if additions.stored.kind == "tflite":
            raise self.error("ops cannot be added to a TFLite model. Save the plain value, and compute on the file.")
        self.scope = additions.new_scope(name)
        self._additions = additions
        self._writer = Writer(None, Namer(f"{self.scope}/"))
        self._outside: dict[str, Operation] = {}

    def error(self, problem: str) -> StepError:
        return StepError(f"{self.name}: {problem}")

    def read(self, output: Output) -> str:
        if not self._additions.stored.owns(output):
            raise self.error(f"{output.name} belongs to another model. Evaluate it there, and use the array.")
        self._outside[output.op.name] = output.op
        return output.name

    def constant(self, value: Array, dtype: DType) -> str:
        return self._writer.constant(value, dtype, name=self._writer.namer("Const"))

    def op(self, type: str, inputs: list[str], /, **attrs: object) -> str:
        for attr, allowed in self._additions.stored.registry.allowed_types(type).items():
            if isinstance(dtype := attrs.get(attr), DType) and dtype not in allowed:
                raise self.error(f"{type} does not take {dtype}. Cast it first, as in .cast(float32)")
        return self._writer.add(type, inputs, name=self._writer.namer(type), **attrs)

    def cast(self, edge: str, source: DType, target: DType) -> str:
        if source == target:
            return edge
        if source.kind == "q":
            plain = dtypes.named(source.removeprefix("q"))
            return self.cast(self.op("Bitcast", [edge], T=source, type=plain), plain, target)
        if source.kind in "Sh" or target.kind in "Shq":
            raise self.error(f"{source} cannot be cast to {target}. Cast between numbers and bool only.")
        return self.op("Cast", [edge], SrcT=source, DstT=target)

    def integers(self, value: object, rank: int | None = None) -> str:
        """A constant of axes, sizes or indices."""
        try:
            array = convert(value, dtypes.INT64)
        except UnfitError as error:
            raise self.error(f"{error}.") from None
        if array.ndim > 1 or rank not in (None, array.ndim) or (array.size and abs(array).max() >= 2**31):
            wanted = "one integer" if rank == 0 else "a list of integers"
            raise self.error(f"{brief(str(array.tolist()))} does not fit here. Give {wanted}.")
        return self.constant(array, dtypes.INT64)

    def finish(self) -> Output:
        """The output of the last op, once TensorFlow has accepted the step."""
        stored = self._additions.stored
        graph = Graph(GraphBody(self._writer.nodes, stored.library), stored.shapes, outside=self._outside)
        if failures := self._additions.shapes_of(graph).failures:
            raise self.error(f"{some(failures.values(), 1)}. Check the shapes of its operands.")
        self._additions.ops |= graph.by_name
        return graph.operations[-1].output(0)
