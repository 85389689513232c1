"""Guessing what to feed and fetch in a graph that has no signature."""

import re
from collections.abc import Callable, Collection, Iterable

from tfinspect.graph import control_flow
from tfinspect.graph.calls import origin
from tfinspect.graph.order import dependency_order
from tfinspect.graph.ports import PIPELINES
from tfinspect.graph.resources import is_resource
from tfinspect.graph.traits import EXITS, MERGES, STEERING
from tfinspect.model import Graph, Operation, Output

_MOST_UNREAD = 4
_SUPPORT_TYPES = re.compile(
    r"(Resource)?(Sparse)?(Apply|Scatter(Nd)?(Update|Add|Sub)$)|Assign|Save|Restore|MergeV2Checkpoints|ShardedFile"
    r"|\w*Summary(V2)?$|InitializeTable|LookupTable(Import|Export|Insert)|IsVariableInitialized|VarIsInitializedOp"
    r"|Queue(Enqueue|Close|Size)|MakeIterator|IteratorToStringHandle|Assert$|CountUpTo"
)
_SUPPORT_SCOPES = re.compile(r"(^|/)(gradients|gradient_tape|save|Initializer|report_uninitialized_\w+)(_\d+)?/")


def computing_ops(graph: Graph, for_loading: Iterable[Operation]) -> list[Operation]:
    """The top-level ops that neither train, save, initialise nor log, nor depend on an op that does."""
    ops = dependency_order(graph.operations)
    skipped = _support_ops(ops) | set(for_loading)
    for op in ops:
        if not op.num_outputs or not skipped.isdisjoint(value.op for value in op.inputs):
            skipped.add(op)
    return [op for op in ops if op not in skipped and op.num_inputs and (op.output_type(0) or "") != "resource"]


def likely_ports(
    graph: Graph, saver_ops: Iterable[Operation], bound: Collection[Operation]
) -> tuple[dict[Output, str], dict[Output, str]]:
    """The placeholders and the last ops downstream of them, each with a reason. A loader feeds the `bound` ops."""
    ops = graph.operations
    skipped = _support_ops(ops) | set(saver_ops)
    readers: dict[Operation, list[Operation]] = {op: [] for op in ops}
    for op, edges in zip(ops, graph.wiring.inputs, strict=True):
        for position, _ in edges:
            readers.setdefault(graph.at(position), []).append(op)
    candidates = [op for op in ops if op not in skipped and op not in bound]
    inputs: dict[Output, str] = {}
    for op in candidates:
        if not op.type.startswith(("Placeholder", *PIPELINES)) or (readers[op] and skipped.issuperset(readers[op])):
            continue
        if op.type.startswith(PIPELINES):
            inputs |= {value: "comes from an input pipeline" for value in op.outputs if value.consumers}
        elif op.type == "PlaceholderWithDefault":
            inputs[Output(op, 0)] = "a placeholder with a default, so optional"
        elif Output(op, 0).dtype != "resource":
            inputs[Output(op, 0)] = "a placeholder" if readers[op] else "a placeholder that nothing reads"
    live = _reached([value.op for value in inputs], readers.__getitem__)
    ends = [op for op in candidates if skipped.issuperset(readers[op]) and _is_end(op, skipped)]
    computed = [op for op in ends if op in live and op.num_inputs]
    likely = [op for op in computed if not _is_leftover(op)]
    likely = likely or [op for op in computed if op.type in EXITS and op.output_type(0) != "int32"]
    outputs = {
        value: "only training or logging reads it" if readers[op] else "nothing reads it"
        for op in likely or computed or [op for op in ends if op.num_inputs] or ends
        for value in op.outputs or [Output(op, 0)]
        if not (value.dtype and value.dtype.is_handle) and not (value.index and op.type in MERGES)
    }
    if any("Apply" in op.type for op in skipped):
        predictions = _predictions([op for op in candidates if op in live])
        outputs = dict.fromkeys(predictions, "looks like a prediction") | outputs
    unread = [value for value in inputs if not readers[value.op]]
    if _MOST_UNREAD < len(unread) < len(inputs):  # freezing and importing leave such placeholders behind
        inputs = {value: why for value, why in inputs.items() if readers[value.op]}
    return inputs, outputs


def _support_ops(ops: list[Operation]) -> set[Operation]:
    """The ops that train, save, initialise or log, and those downstream of gradients."""
    types = set(filter(_SUPPORT_TYPES.match, {op.type for op in ops}))
    found = {op for op in ops if op.type in types or _SUPPORT_SCOPES.search(op.name)}
    return found | _reached([op for op in found if "gradient" in op.name], _readers)


def _predictions(ops: list[Operation]) -> list[Output]:
    """In a training graph, the class scores that no later layer reads."""
    forward = set(ops)
    scores = [op.output(0) for op in ops if op.type in ("Softmax", "Sigmoid") and not control_flow.is_steered(op)]
    scores += [origin(op.input(0)) for op in ops if op.type.endswith("CrossEntropyWithLogits") and op.num_inputs]
    layered = _reached(
        [op for op in ops if "MatMul" in op.type or "Conv" in op.type],
        lambda op: [value.op for value in op.inputs if value.op in forward],
    )
    return [value for value in scores if value.op not in layered or "MatMul" in value.op.type]


def _reached(starts: list[Operation], step: Callable[[Operation], list[Operation]]) -> set[Operation]:
    """The starts, and all ops that repeating `step` reaches."""
    found, stack = set(starts), list(starts)
    while stack:
        for op in step(stack.pop()):
            if op not in found:
                found.add(op)
                stack.append(op)
    return found


def _readers(op: Operation) -> list[Operation]:
    return [consumer.op for value in op.outputs for consumer in value.consumers]


def _is_end(op: Operation, skipped: set[Operation]) -> bool:
    """Whether an op gives a value that nothing but gradients and summaries read or wait for."""
    if (op.registered and not op.num_outputs) or is_resource(op):
        return False
    if any(follower.num_outputs and follower not in skipped for follower in op.control_outputs):
        return False
    return all("gradient" in reader.name or "Summary" in reader.type for reader in _readers(op))


def _is_leftover(op: Operation) -> bool:
    """Whether an op is a leftover of a loop, a branch or a shape computation, and so an unlikely result."""
    if op.type in STEERING or op.type in ("Shape", "Rank", "Size") or control_flow.is_steered(op):
        return True
    return op.type == "Identity" and bool(op.control_outputs) and op.output_type(0) == "bool"
