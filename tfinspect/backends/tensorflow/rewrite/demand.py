"""Everything that a run needs: its ops, the variables to restore, and the initialisers to run first."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from tfinspect.backends.request import Demand, Job
from tfinspect.backends.tensorflow.reader.stored import TensorFlowModel
from tfinspect.backends.tensorflow.safety.hazards import EFFECTS, PATH_INPUTS
from tfinspect.backends.tensorflow.safety.own_files import OwnFiles
from tfinspect.backends.tensorflow.variables.saver import is_mutable_table
from tfinspect.backends.tensorflow.variables.state import State
from tfinspect.base.text import some
from tfinspect.graph.effects import updated
from tfinspect.graph.modules import MODULE, in_module, is_compiled
from tfinspect.graph.needs import Needs
from tfinspect.graph.resources import Key, is_resource, resource_key, writers_among
from tfinspect.graph.traits import ASSIGNS, PLACEHOLDERS, VARIABLES
from tfinspect.graph.weights import Saved
from tfinspect.model import Operation, Output

Fill = tuple[Key, str]  # a resource, and "restore" or "initialise"


class TensorFlowDemand(Demand):
    stored: TensorFlowModel

    def __init__(
        self,
        stored: TensorFlowModel,
        state: State,
        targets: Sequence[Output],
        fed: Collection[Output],
        allow: Collection[str],
        detached: bool = False,
        open_compiled: bool = False,
        effects: Sequence[Operation] = (),
    ) -> None:
        """A call that XLA compiles stays whole, unless a feed or a fetch is in it, or `open_compiled` is set.

        `effects` run too, although no target needs them.
        """
        self._open_compiled, self.effects = open_compiled, effects
        self._entered = {graph.caller for each in (*targets, *fed) for graph in each.op.graph.lineage()}
        self.paths: dict[Operation, str] = {}  # the checked path that replaces an op's own path input
        self.restored: dict[Key, tuple[Operation, Saved]] = {}  # the variables that are read straight from a checkpoint
        self.tables: dict[Key, tuple[Operation, str]] = {}  # the same for tables, each with its name there
        self.unfilled: list[Operation] = []  # the variables and saved tables that nothing fills
        self.not_updated: list[Operation] = []  # the resources whose updates are skipped because of a feed
        self.fills: dict[Fill, tuple[int, list[Operation]]] = {}  # the model's own ops that fill a resource, by round
        self._state, self._own = state, OwnFiles(stored, state, fed)
        self._rounds: dict[Key, int] = {}
        super().__init__(stored, targets, fed, allow, detached)
        self._find_fills(self.main)

    def setup_needs(self, sinks: Iterable[Operation]) -> Needs:
        """What the ops that fill some resources need."""
        return Needs(
            sinks, self.fed, effects=False, replaced=self._replaced, detached=self.detached, closed=self._is_closed
        )

    def notes(self) -> list[str]:
        """How this run differs from one that TensorFlow would make of the model."""
        found = []
        entered = () if self.detached or self._open_compiled else self._entered
        if opened := sorted(op.name for op in entered if op and is_compiled(op)):
            found.append(
                f"The model has XLA compile {some(opened, 1)} (jit_compile). To look inside, this run goes op by op, "
                "so values and times may differ from the compiled ones."
            )
        if self.not_updated:
            names = some(dict.fromkeys(op.name for op in self.not_updated), 3)
            found.append(f"The feeds step past the ops that update {names}. This run does not read them.")
        return found

    def _main_needs(self) -> Needs:
        """Updates upstream of a feed run as in TensorFlow, unless they cannot run and do not affect the result."""
        wanted: list[Output | Operation] = [*self.targets, *self.effects]
        prune = partial(
            Needs, wanted, self.fed, replaced=self._replaced, detached=self.detached, closed=self._is_closed
        )
        full = prune()
        if all(output.op.type in PLACEHOLDERS for output in self.fed) or not any(map(self._cannot_run, full.ops)):
            return full
        lean = prune(earlier_updates=False)
        further = [op for op in full.ops if op not in lean.ops]
        resources = list(updated(further))
        read = {resource_key(op) for op in lean.ops if is_resource(op)}
        if not any(map(self._cannot_run, further)) or not read.isdisjoint(map(resource_key, resources)):
            return full
        self.not_updated = resources
        self.paths = {op: path for op, path in self.paths.items() if op in lean.ops}
        return lean

    def _cannot_run(self, op: Operation) -> bool:
        return (
            not op.registered
            or op.type in EFFECTS
            or (op.type in PLACEHOLDERS and Output(op, 0) not in self.stored.assets)
        )

    def _is_closed(self, call: Operation) -> bool:
        if call.type == MODULE or in_module(call):
            return True
        if call in self._entered:
            return False
        # TensorFlow finds the gradient that a function declares only at a call of it.
        differentiated = any(graph.caller and graph.caller.type == "SymbolicGradient" for graph in call.graph.lineage())
        return differentiated or (is_compiled(call) and not self._open_compiled)

    def _replaced(self, op: Operation) -> int | None:
        if op.type in PATH_INPUTS and (path := self._own.path_for(op, op.type in self.allow)) is not None:
            self.paths[op] = path
            return PATH_INPUTS[op.type]
        return None

    def _find_fills(self, needs: Needs) -> int:
        """Find what fills each resource among `needs`. Returns the first round in which they are all filled."""
        return max(
            (self._round_after(op, needs) for op in needs.ops if not op.num_inputs or "Dense" in op.type), default=0
        )

    def _round_after(self, op: Operation, reader: Needs) -> int:
        """The first round in which a resource is filled. One initialiser may read what another fills."""
        if not is_resource(op):
            return 0
        key = resource_key(op)
        if key not in self._rounds:
            self._rounds[key] = 0
            saved = self._state.saved(op) if op.type in VARIABLES else None
            restorers = [] if saved else self._state.restorers.get(key, [])
            initialisers = self._state.initialisers(op)
            if saved:
                self.restored[key] = (op, saved)
            elif op.type in VARIABLES and not restorers and not initialisers and not _assigned_in(reader, key):
                self.unfilled.append(op)
            elif not restorers and not initialisers and is_mutable_table(op):
                self._find_saved_table(op)
            for phase, sinks in (("restore", restorers), ("initialise", initialisers)):
                if sinks:
                    self._parts.append(needs := self.setup_needs(sinks))
                    number = max(self._find_fills(needs), self._rounds[key])
                    self.fills[key, phase], self._rounds[key] = (number, sinks), number + 1
        return self._rounds[key]

    def _find_saved_table(self, table: Operation) -> None:
        if name := self._state.saved_table(table):
            self.tables[resource_key(table)] = (table, name)
            self._parts.append(self.setup_needs([table]))
        elif self._state.has_unmatched_tables:  # one of them may be this table's, which would then be empty by mistake
            self.unfilled.append(table)


def _assigned_in(needs: Needs, key: Key) -> bool:
    """Whether the run itself sets a variable, which then needs no earlier value."""
    return key in writers_among(op for op in needs.ops if op.type in ASSIGNS)


def demand_of(job: Job) -> TensorFlowDemand:
    assert isinstance(job.demand, TensorFlowDemand)
    return job.demand
