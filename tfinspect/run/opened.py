"""One model in its backend, under one signature. Runs, checks and comparisons all start from this."""

from functools import cached_property
from typing import TYPE_CHECKING

from tfinspect.backends.base import Backend
from tfinspect.base.errors import UsageError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.graph import weights
from tfinspect.graph.effects import updated
from tfinspect.graph.needs import Needs
from tfinspect.graph.ports import Port, Ports
from tfinspect.model import Output
from tfinspect.names.lookup import Names, choose_signature

if TYPE_CHECKING:
    from tfinspect.layers.layer import Layers


class Opened:
    def __init__(self, backend: Backend, signature: str | None = None) -> None:
        self.backend, self.stored = backend, backend.stored
        self.choose(signature)

    def choose(self, signature: str | None) -> None:
        """Use another signature, or with None the default one."""
        self.names = Names(self.stored, choose_signature(self.stored, signature), self.backend.added_ops)
        self.chosen = signature  # as the user named it
        self.signature = self.names.signature.key if self.names.signature else None
        vars(self).pop("layers", None)

    @cached_property
    def layers(self) -> "Layers":
        from tfinspect.layers.layer import Layers

        return Layers(self.stored, self.ports())

    def ports(self) -> Ports:
        """The inputs and outputs, with the shapes that the file states."""
        return self.stored.ports(self.signature)

    def io(self) -> Ports:
        """As `ports`, with the shapes of guesses inferred."""
        found = self.ports()
        if self.stored.signatures:
            return found
        given = {port.output: port.shape for port in found.inputs if port.output and _has_stale_shape(port)}
        shape_of = self.backend.shapes(given=given).of if given else lambda output: output.shape
        inputs, outputs = (
            [p._replace(shape=shape_of(p.output)) if p.output and p.reason else p for p in side] for side in found[1:]
        )
        return Ports(None, inputs, outputs)

    def parameters(self) -> int:
        """The elements of the variables and weight constants that the outputs need."""
        ops = Needs(port.output for port in self.ports().outputs if port.output).ops
        return weights.parameters([*ops, *self.stored.initial_values(ops)])

    def default_outputs(self) -> list[Output]:
        found = self.ports()
        if absent := [port for port in found.outputs if port.output is None]:
            raise UsageError(f"The signature's output {absent[0].name} is not in the graph. Name the outputs to use.")
        if not found.outputs:
            raise UsageError("The model has no outputs to take by default. Name one; ls lists them.")
        if not found.signature and len(self.stored.signatures) > 1:
            self._refuse_racing_signatures()
        return [port.output for port in found.outputs if port.output]

    def is_added(self, name: str) -> bool:
        """Whether an output's name is that of an expression's op."""
        return name.rpartition(":")[0] in self.backend.added_ops

    def _refuse_racing_signatures(self) -> None:
        """In one run, a signature that trains would change the weights while another reads them."""
        for key in self.stored.signatures:
            outputs = [port.output for port in self.stored.ports(key).outputs if port.output]
            if changed := next(updated(Needs([*outputs, *self.stored.run_with(outputs)]).ops), None):
                option = spelled().option("signature", "KEY")
                raise UsageError(
                    f"The model has the signatures {some(self.stored.signatures, 12)} and no default. They cannot run "
                    f"together, as {key} changes {changed.name}. Choose one with {option}."
                )


def _has_stale_shape(port: Port) -> bool:
    """Whether an input's `_output_shapes` contradict its own shape. Downstream shapes are then inferred again."""
    if not (port.output and port.output.op.type.startswith("Placeholder")):
        return False
    return port.output.op.attrs.get("_output_shapes") not in (None, [], [None], [port.shape])
