"""An open model's parts, as evaluation and the gates use them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tfinspect import notes
from tfinspect.errors import UsageError
from tfinspect.formats.checkpoint.index import CheckpointError
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.calls import origin
from tfinspect.graph.needs import Needs
from tfinspect.inference.known_shapes import KnownShapes
from tfinspect.model import Graph, Operation, Output
from tfinspect.names.lookup import Names, choose_signature
from tfinspect.run.options import RunOptions
from tfinspect.signatures import ports
from tfinspect.signatures.guesses import guessed
from tfinspect.signatures.ports import Ports
from tfinspect.tensors.shapes import Shape
from tfinspect.variables import weights
from tfinspect.variables.resources import resource_key
from tfinspect.variables.saver import saved_as
from tfinspect.variables.state import State

if TYPE_CHECKING:
    from tfinspect.engine.client import Engine
    from tfinspect.expressions.additions import Additions
    from tfinspect.inference.infer_shapes import Shapes
    from tfinspect.run.runner import Runner
    from tfinspect.tensors.arrays import Array


class Opened:
    """One MetaGraph with its engine. What needs numpy or TensorFlow is made, and imported, on first use."""

    def __init__(
        self, stored: StoredModel, engine: Callable[[], Engine], shapes: KnownShapes, signature: str | None = None
    ) -> None:
        self.stored, self._engine, self._shapes = stored, engine, shapes
        self.state = State(stored)
        self._added: dict[str, Operation] = {}
        self.choose(signature)

    @property
    def engine(self) -> Engine:
        return self._engine()

    def choose(self, signature: str | None) -> None:
        self.names = Names(self.stored, choose_signature(self.stored, signature), self._added)

    def shapes(self, root: Graph | None = None, given: Mapping[Output, Shape] | None = None) -> Shapes:
        return self._shapes.under(self.stored, root or self.stored.graph, given)

    def known_shape(self, output: Output) -> Shape:
        return self._shapes.at_once(self.stored, output)

    def ports(self) -> Ports:
        """The inputs and outputs, with the shapes that the file states."""
        return ports.of_signature(self.stored, self.names.signature) if self.names.signature else self._guessed

    def io(self) -> Ports:
        """As `ports`, with the shapes of guesses inferred."""
        found = self.ports()
        if found.signature or self.stored.signatures:
            return found
        inputs, outputs = ([p._replace(shape=p.output.shape) if p.output else p for p in side] for side in found[1:])
        return Ports(None, inputs, outputs)

    def every_output(self) -> list[Output]:
        """The outputs of all signatures, or else the guessed ones."""
        return [port.output for port in self._guessed.outputs if port.output]

    def parameters(self) -> int:
        """The elements of the variables and weight constants that the outputs need."""
        return weights.parameters(Needs(port.output for port in self.ports().outputs if port.output).ops)

    def default_outputs(self) -> list[Output]:
        found = self.ports()
        if absent := [port for port in found.outputs if port.output is None]:
            raise UsageError(f"The signature's output {absent[0].name} is not in the graph. Name the outputs to use.")
        if not found.outputs:
            raise UsageError("The model has no outputs to take by default. Name one; ls lists them.")
        return [port.output for port in found.outputs if port.output]

    def indexed(self, found: list[weights.Weight]) -> list[weights.Weight]:
        """Weights with what the checkpoint's index says of them. A damaged index costs only that."""
        try:
            return [weights.with_index(each, self.state, self.stored.checkpoint) for each in found]
        except CheckpointError as error:
            notes.note(f"Sizes are from the graph alone. {error}")
            return found

    def value_of(self, weight: weights.Weight) -> Array:
        """Read one variable or constant."""
        from tfinspect.run import refusals

        if weight.kind == "constant":
            array: Array = weight.op.attrs["value"].numpy()
            return array
        options = RunOptions(device="cpu")
        demand = self.runner.demand([weight.op.output(0)], (), ())
        if not weight.saved or not weight.dtype:
            return self.runner.run(demand, {}, options).readouts[0].values[0]
        refusals.refuse_without_weights(demand)
        return self.runner.session(options).read_saved(weight.saved, weight.dtype)

    def saved_contents(self, op: Operation) -> list[Array]:
        """What the checkpoint keeps for a resource that is no variable. Nothing, if there is no checkpoint."""

        sinks = self.state.restorers.get(resource_key(op), [])
        if not (sinks and self.stored.checkpoint and self.stored.checkpoint.exists):
            return []
        entries = [(saved_as(origin(value)), value.dtype) for sink in sinks for value in sink.inputs[1:]]
        session = self.runner.session(RunOptions(device="cpu"))
        return [session.read_saved(saved, dtype) for saved, dtype in entries if saved and dtype]

    @cached_property
    def runner(self) -> Runner:
        self.engine.start()
        from tfinspect.run.runner import Runner

        return Runner(self.stored, self.state, self.engine)

    @cached_property
    def additions(self) -> Additions:
        from tfinspect.expressions.additions import Additions

        return Additions(self.stored, self.shapes, self._added)

    def is_added(self, name: str) -> bool:
        """Whether an output's name is that of an expression's op."""
        return name.rpartition(":")[0] in self._added

    def close(self) -> None:
        if "runner" in vars(self):
            self.runner.close()

    @cached_property
    def _guessed(self) -> Ports:
        return guessed(self.stored)
