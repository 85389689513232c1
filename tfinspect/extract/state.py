"""The saved contents of a model's variables and tables, as a loader would leave them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial

from tfinspect.backends.tensorflow.rewrite.build import Rewritten, reading_state, saving_state
from tfinspect.backends.tensorflow.rewrite.demand import TensorFlowDemand
from tfinspect.backends.tensorflow.rewrite.draft import Destination
from tfinspect.backends.tensorflow.rewrite.probes import Watch
from tfinspect.backends.tensorflow.sessions import refusals
from tfinspect.backends.tensorflow.sessions.session import Session
from tfinspect.backends.tensorflow.sessions.sources import Sources
from tfinspect.base.errors import RunError
from tfinspect.base.notes import spelled
from tfinspect.base.text import some
from tfinspect.extract.plan import Plan, Source
from tfinspect.graph.resources import is_resource, resource_key, variable_type
from tfinspect.graph.traits import VARIABLES
from tfinspect.model import Operation, Output
from tfinspect.run.inputs import input_name
from tfinspect.tensors.arrays import Array
from tfinspect.tensors.dtypes import DType, base_or_float
from tfinspect.tensors.shapes import elements


class SavedState:
    """Each resource is identified by the name in its key."""

    def __init__(self, opened: Source, plan: Plan, demand: TensorFlowDemand) -> None:
        self._opened, self._plan, self._demand = opened, plan, demand
        filled = {*demand.restored, *demand.tables}
        self.file_readers: list[Operation] = []  # the outputs wait for these, which fill a table from a file
        for (key, _), (_, sinks) in demand.fills.items():
            inside = [op for op in sinks if op in demand.main.ops]
            self.file_readers += [op for op in inside if op in demand.paths]
            if inside != sinks or any(op in demand.paths for op in inside):  # or else each run fills it by itself
                filled.add(key)
        resources = filter(is_resource, demand.main.ops)
        self.resources = {resource_key(op)[1]: op for op in resources if resource_key(op) in filled}

    def bytes_of(self, names: Sequence[str]) -> int:
        """How large some variables are, by what the checkpoint or else the graph says."""
        total, checkpoint = 0, self._opened.stored.checkpoint
        for op in map(self.resources.__getitem__, names):
            dtype, shape = variable_type(op)
            _, saved = self._demand.restored.get(resource_key(op), (op, None))
            if elements(shape) is None and saved and checkpoint and saved.key in checkpoint.entries:
                shape = checkpoint.entries[saved.key].shape
            total += (elements(shape) or 0) * (base_or_float(dtype).size or 0)
        return total

    def read(self, names: Sequence[str]) -> dict[str, list[Array]]:
        """The value of each variable, and the keys and values of each table."""
        ops, checkpoint = {name: self.resources[name] for name in names}, self._opened.stored.checkpoint
        if odd := [op for op in ops.values() if op.type not in VARIABLES and "HashTable" not in op.type]:
            raise RunError(
                f"The outputs need {odd[0].name} ({odd[0].type}), whose contents only the "
                f"model's own loader can fill in. Cut after the ops that read it, with {spelled().name('inputs')}."
            )
        filled = {key for key, _ in self._demand.fills}
        found = {
            name: [checkpoint.read(*self._demand.restored[key][1])]
            for name, op in ops.items()
            if checkpoint and (key := resource_key(op)) in self._demand.restored and key not in filled
        }
        if rest := {name: op for name, op in ops.items() if name not in found}:
            arrays = iter(self._run(list(rest.values()), reading_state))
            found |= {n: [next(arrays) for _ in range(1 if op.type in VARIABLES else 2)] for n, op in rest.items()}
        return found

    def save(self, keys: Mapping[str, str], prefix: str) -> None:
        """Write a checkpoint. `keys` has each variable's key in it."""

        def write(demand: TensorFlowDemand, types: Mapping[Output, DType], destination: Destination) -> Rewritten:
            return saving_state(demand, types, list(keys.values()), prefix, destination)

        self._run([self.resources[name] for name in keys], write)

    def _run(
        self,
        ops: Sequence[Operation],
        write: Callable[[TensorFlowDemand, Mapping[Output, DType], Destination], Rewritten],
    ) -> list[Array]:
        """In a session of its own, as the model's may have been changed by earlier runs."""
        opened, constants, allow = self._opened, self._plan.constants, self._plan.request.options["allow"]
        stored, targets = opened.stored, [op.output(0) for op in ops]
        demand = TensorFlowDemand(stored, opened.backend.state, targets, constants.keys(), allow)
        if names := [input_name(opened.names, output) for output in demand.missing]:
            raise RunError(
                f"The model fills its state from {some(names)}, which the written model could not be given. "
                f"Build a value in with {spelled().const(names[0], 'VALUE')}."
            )
        refusals.refuse(demand)
        types = {output: fed.dtype for output, fed in constants.items()}
        with Sources(stored).unchanged(), closing(Session(stored, opened.backend.child, "cpu")) as session:
            rewritten = session.extend(partial(write, demand, types))
            return [readout.kept[0] for readout in session.run(rewritten, constants, Watch()).readouts]
