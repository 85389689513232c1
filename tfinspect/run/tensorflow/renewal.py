"""When to put a new session in the place of one that has grown, so that a long REPL stays quick and small."""

from tfinspect.graph.effects import is_update
from tfinspect.graph.traits import ONLY_READ, RESTORES
from tfinspect.rewrite.demand import Demand

_SECONDS_FOR_A_NODE = 2e-5  # what each node that a session has adds to an extension
_LEAST_SECONDS = 0.1
_LOOKUPS = {"HashTable", "HashTableV2", "LookupTableFind", "LookupTableFindV2", "LookupTableSizeV2"}
_RENEWABLE = ONLY_READ | RESTORES | _LOOKUPS  # stateful ops that give the same in a new session


class Renewal:
    """A session is due once its old nodes have cost as much time as it took to set up, unless it has state to lose."""

    def __init__(self) -> None:
        self.has_state = False
        self._wasted = self._slowest = 0.0  # in seconds

    @property
    def is_due(self) -> bool:
        return not self.has_state and self._wasted > max(self._slowest, _LEAST_SECONDS)

    def note_job(self, demand: Demand, nodes_before: int) -> None:
        self._wasted += nodes_before * _SECONDS_FOR_A_NODE
        is_stateful = demand.stored.registry.is_stateful
        self.has_state = self.has_state or any(
            op in demand.main.ops if is_update(op) else not (op.calls or op.type in _RENEWABLE) and is_stateful(op.type)
            for op in demand.ops
        )

    def note_time(self, seconds: float) -> None:
        """Of adding a job and running it once."""
        self._slowest = max(self._slowest, seconds)
