"""Which ops change state: a variable, a table, a random generator. Also which are unseeded random ops."""

import re
from collections.abc import Iterable, Iterator

from tfinspect.graph.calls import origin
from tfinspect.graph.order import dependency_order, prerequisites
from tfinspect.model import Operation

# An op that takes from an iterator or a queue is not listed: feeding its output is how to bypass a pipeline.
_UPDATES = re.compile(
    r"Assign(Add|Sub)?(VariableOp)?$|(Resource)?(Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)|StridedSliceAssign)$"
    r"|(Resource)?(Sparse)?Apply[A-Z]|(Resource)?CountUpTo$|InitializeTable|LookupTable(Import|Insert|Remove)"
    r"|Rng(ReadAnd)?Skip$|Stateful(Random|Standard|Truncated|Uniform)|QueueEnqueue"
)
_RANDOM = re.compile(r"^Random|TruncatedNormal|Multinomial|CandidateSampler|SampleDistorted|ShuffleDataset")


def is_update_type(type: str) -> bool:
    return bool(_UPDATES.match(type))


def is_unseeded(op: Operation) -> bool:
    """Whether the op gives different values in each session."""
    if op.type in ("Timestamp", "NonDeterministicInts"):
        return True
    is_random = _RANDOM.search(op.type) and not op.type.startswith(("Stateless", "Stateful"))
    return bool(is_random) and not (op.attrs.get("seed") or op.attrs.get("seed2"))


def is_update(op: Operation) -> bool:
    """Whether the op itself changes a resource."""
    return bool(op.num_inputs) and not op.calls and (is_handle_sink(op) or is_update_type(op.type))


def is_handle_sink(op: Operation) -> bool:
    """Whether an op with inputs takes a handle and has no outputs. It is assumed to change that resource."""
    return not (op.num_outputs or op.calls or op.type == "DisableCopyOnRead") and op.input(0).dtype == "resource"


def updated(ops: Iterable[Operation]) -> Iterator[Operation]:
    """The resources that some ops change, as the ops that stand for them."""
    return (origin(op.input(0)).op for op in ops if is_update(op))


def after_updates(ops: Iterable[Operation]) -> set[Operation]:
    """Among some ops: the updates, the calls, loops and branches that hold one, and all that depend on those."""
    ops = list(ops)
    updates = list(filter(is_update, ops))
    found = {*updates, *(graph.caller for op in updates for graph in op.graph.lineage() if graph.caller)}
    for op in dependency_order(ops) if found else ():
        if not found.isdisjoint(prerequisites(op)):
            found.add(op)
    return found
