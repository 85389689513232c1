"""One MetaGraph with what has been worked out about it. Runs, checks and comparisons all start from this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, cast

from tfinspect.arguments import completed
from tfinspect.errors import UsageError
from tfinspect.formats.tensorflow.stored import StoredModel
from tfinspect.graph.calls import origin
from tfinspect.graph.effects import updated
from tfinspect.graph.needs import Needs
from tfinspect.inference.known_shapes import KnownShapes
from tfinspect.model import Graph, Operation, Output
from tfinspect.names.lookup import Names, choose_signature
from tfinspect.notes import spelled
from tfinspect.run.options import RunOptions
from tfinspect.signatures import ports
from tfinspect.signatures.guesses import guessed
from tfinspect.signatures.ports import Ports
from tfinspect.tensors.shapes import Shape
from tfinspect.text import printable, some
from tfinspect.variables import weights
from tfinspect.variables.resources import resource_key
from tfinspect.variables.saver import saved_as
from tfinspect.variables.state import State

if TYPE_CHECKING:
    from tfinspect.engine.client import Engine
    from tfinspect.engine.litert.client import LiteEngine
    from tfinspect.expressions.additions import Additions
    from tfinspect.formats.tflite.stored import LiteModel
    from tfinspect.inference.infer_shapes import Shapes
    from tfinspect.layers.layer import Layers
    from tfinspect.rewrite.demand import Demand
    from tfinspect.run.backend import Backend
    from tfinspect.tensors.arrays import Array


_MOST_DEMANDS = 32


class Opened:
    """What needs numpy or TensorFlow is made, and imported, on first use."""

    def __init__(
        self, stored: StoredModel, engine: Callable[[], Engine], shapes: KnownShapes, signature: str | None = None
    ) -> None:
        self.stored, self._engine, self._shapes = stored, engine, shapes
        self.state = State(stored)
        self._added: dict[str, Operation] = {}
        self._demands: dict[Hashable, Demand] = {}
        self.choose(signature)

    @property
    def engine(self) -> Engine:
        return self._engine()

    def choose(self, signature: str | None) -> None:
        """Use another signature, or with None the default one."""
        self.names = Names(self.stored, choose_signature(self.stored, signature), self._added)
        vars(self).pop("layers", None)

    @cached_property
    def layers(self) -> Layers:
        from tfinspect.layers.layer import Layers

        return Layers(self.stored, self.ports())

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
        given = ports.outranking(found.inputs)
        shape_of = self.shapes(given=given).of if given else lambda output: output.shape
        inputs, outputs = (
            [p._replace(shape=shape_of(p.output)) if p.output else p for p in side] for side in found[1:]
        )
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
        if not found.signature and len(self.stored.signatures) > 1:
            self._refuse_racing_signatures()
        return [port.output for port in found.outputs if port.output]

    def _refuse_racing_signatures(self) -> None:
        """In one run, a signature that trains would change the weights while another reads them."""
        for key, signature in self.stored.signatures.items():
            outputs = [port.output for port in ports.of_signature(self.stored, signature).outputs if port.output]
            if changed := next(updated(Needs(outputs).ops), None):
                raise UsageError(
                    f"The model has the signatures {some(self.stored.signatures, 12)} and no default. They cannot run "
                    f"together, as {printable(key)} changes {printable(changed.name)}. "
                    f"Choose one with {spelled().option('signature', 'KEY')}."
                )

    def indexed(self, found: list[weights.Weight]) -> list[weights.Weight]:
        """Weights with what the checkpoint's index says of them. Raises CheckpointError if that is damaged."""
        return [weights.with_index(each, self.state, self.stored.checkpoint) for each in found]

    def demand(
        self, targets: Sequence[Output], fed: Collection[Output], allow: Collection[str], detached: bool = False
    ) -> Demand:
        """What a run needs. The same question gets the same object, by which a backend knows a repeated job."""
        from tfinspect.rewrite.demand import Demand
        from tfinspect.run.refusals import refuse_feed_in_module, refuse_unreachable

        key = (tuple(targets), frozenset(fed), frozenset(allow), detached)
        if key not in self._demands:
            if self.stored.kind == "tflite":
                from tfinspect.run.litert.refusals import refuse_request

                refuse_request(targets, fed)
            for output in [] if detached else fed:
                refuse_feed_in_module(output)
            for output in [] if detached else [*targets, *fed]:
                refuse_unreachable(output)
            if len(self._demands) >= _MOST_DEMANDS:
                del self._demands[next(iter(self._demands))]
            self._demands[key] = Demand(self.stored, self.state, *key)
        return self._demands[key]

    def value_of(self, weight: weights.Weight) -> Array:
        """Read one variable or constant. Only a variable that an initialiser fills needs a run."""
        from tfinspect.run.refusals import refuse_without_weights
        from tfinspect.run.request import Job, Request

        if weight.kind == "constant":
            array: Array = weight.op.attrs["value"].numpy()
            return array
        demand = self.demand([weight.op.output(0)], (), ())
        if not weight.saved or not self.stored.checkpoint:
            request = Request(demand.targets, {}, completed(RunOptions, {"device": "cpu"}))
            return self.backend.values(Job(request, demand, {}))[0].kept[0]
        refuse_without_weights(demand)
        return self.stored.checkpoint.read(*weight.saved)

    def pieces_of(self, weight: weights.Weight) -> Iterator[Array]:
        """As `value_of`, in arrays of a bounded size."""
        from tfinspect.run.refusals import refuse_without_weights

        if weight.kind == "constant":
            yield from weight.op.attrs["value"].pieces()
        elif weight.saved and self.stored.checkpoint:
            refuse_without_weights(self.demand([weight.op.output(0)], (), ()))
            yield from self.stored.checkpoint.stream(*weight.saved)
        else:
            yield self.value_of(weight)

    def saved_contents(self, op: Operation) -> list[Array]:
        """What the checkpoint keeps for a resource that is no variable. Nothing, if there is no checkpoint."""
        checkpoint, sinks = self.stored.checkpoint, self.state.restorers.get(resource_key(op), [])
        if not (checkpoint and checkpoint.exists):
            return []
        values = [value for sink in sinks for value in sink.inputs[1:] if value.dtype != "variant"]
        return [checkpoint.read(*saved) for value in values if (saved := saved_as(origin(value)))]

    @cached_property
    def backend(self) -> Backend:
        if self.stored.kind == "tflite":
            from tfinspect.run.litert.backend import LiteBackend

            return LiteBackend(cast("LiteModel", self.stored), cast("LiteEngine", self.engine))
        self.engine.start()  # TensorFlow loads while the imports below do
        from tfinspect.run.tensorflow.backend import TensorFlowBackend

        return TensorFlowBackend(self.stored, self.engine)

    @cached_property
    def additions(self) -> Additions:
        from tfinspect.expressions.additions import Additions

        return Additions(self.stored, self.shapes, self._added)

    def is_added(self, name: str) -> bool:
        """Whether an output's name is that of an expression's op."""
        return name.rpartition(":")[0] in self._added

    def close(self) -> None:
        if "backend" in vars(self):
            self.backend.close()

    @cached_property
    def _guessed(self) -> Ports:
        return guessed(self.stored)
